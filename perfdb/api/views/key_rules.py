"""Names that are new in every run, and taking those parts out of the key."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import mixins, serializers

from perfdb.api.views.base import Collection, ProjectViewSet
from perfdb.api.views.patterns import MAINTAINED
from perfdb.results.churn import current_churn
from perfdb.results.join_histories import add_key_rule, remove_key_rule
from perfdb.results.models import Churn, KeyRule


class KeyRuleSerializer(serializers.ModelSerializer[KeyRule]):
    class Meta:
        model = KeyRule
        read_only_fields = ["actor", "created_at"]
        fields = ["id", "suite", "param", "part", *read_only_fields]

    def create(self, data: dict[str, Any]) -> KeyRule:
        return add_key_rule(KeyRule(actor=self.context["access"].actor, **data))


class KeyRules(Collection):
    """Takes a param, or a part of it or of the name, out of a suite's keys, and joins the stored
    series. Deleting a rule stops it for later uploads, and parts no series again."""

    queryset = KeyRule.objects.all()
    serializer_class = KeyRuleSerializer
    needs = MAINTAINED

    def perform_destroy(self, rule: KeyRule) -> None:
        remove_key_rule(rule)


class ChurnSerializer(serializers.ModelSerializer[Churn]):
    class Meta:
        model = Churn
        fields = ["suite", "kind", "param", "part", "example", "run"]


class ChurnList(ProjectViewSet, mixins.ListModelMixin):
    """What is new in every run of a suite, so that its series can never alert."""

    queryset = Churn.objects.none()
    serializer_class = ChurnSerializer
    needs = MAINTAINED

    def get_queryset(self) -> QuerySet[Churn]:
        return current_churn(self.project)
