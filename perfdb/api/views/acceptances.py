"""Who accepted which regression, and undoing that."""

from typing import Any

from rest_framework import mixins, serializers

from perfdb.alerts.undo_acceptance import undo_acceptances
from perfdb.api.validation import text_filter
from perfdb.api.views.base import ProjectViewSet
from perfdb.projects.access import VIEW_PRIVATE, Can
from perfdb.results.models import Acceptance


class AcceptanceSerializer(serializers.ModelSerializer[Acceptance]):
    run = serializers.IntegerField(source="run_id", help_text="Where it was accepted.")

    class Meta:
        model = Acceptance
        exclude = ["project", "case_key", "run_id"]


class AcceptanceFilter(serializers.Serializer[Any]):
    suite = text_filter()
    branch = text_filter()
    pull_request = text_filter()


class Acceptances(ProjectViewSet, mixins.ListModelMixin, mixins.DestroyModelMixin):
    """Deleting one closes the gate again, and reopens an alert that it carried over to."""

    queryset = Acceptance.objects.all()
    serializer_class = AcceptanceSerializer
    needs = {"list": VIEW_PRIVATE, "destroy": Can.MAINTAIN}
    queries = {"list": AcceptanceFilter}

    def perform_destroy(self, acceptance: Acceptance) -> None:
        one = self.get_queryset().filter(pk=acceptance.pk)
        undo_acceptances(self.project.pk, one, self.access.actor)
