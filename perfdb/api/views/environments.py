"""Merging and renaming environments."""

from typing import Any

from rest_framework import serializers

from perfdb.api.views.base import Collection
from perfdb.api.views.patterns import MAINTAINED
from perfdb.results.environments import merge_environments, undo_merge
from perfdb.results.models import EnvironmentMerge


class EnvironmentMergeSerializer(serializers.ModelSerializer[EnvironmentMerge]):
    class Meta:
        model = EnvironmentMerge
        read_only_fields = ["actor", "created_at"]
        fields = ["id", "environment", "into", *read_only_fields]

    def create(self, data: dict[str, Any]) -> EnvironmentMerge:
        return merge_environments(EnvironmentMerge(actor=self.context["access"].actor, **data))


class EnvironmentMerges(Collection):
    """Continues an environment's histories as another's, or under a new name. Delete to undo."""

    queryset = EnvironmentMerge.objects.filter(undone_at=None)
    serializer_class = EnvironmentMergeSerializer
    needs = MAINTAINED

    def perform_destroy(self, merge: EnvironmentMerge) -> None:
        undo_merge(merge)
