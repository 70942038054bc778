"""Mapping groups and domains to a project's roles."""

from typing import Any

from rest_framework import serializers

from perfdb.accounts.models import RoleMapping
from perfdb.accounts.role_mappings import add_mapping, remove_mapping
from perfdb.api.views.base import Collection


class RoleMappingSerializer(serializers.ModelSerializer[RoleMapping]):
    class Meta:
        model = RoleMapping
        fields = ["id", "kind", "name", "role"]

    def create(self, data: dict[str, Any]) -> RoleMapping:
        return add_mapping(**data)


class RoleMappings(Collection):
    """A role for whoever signs in with a group or a confirmed domain. Deleting one ends those
    roles at once."""

    queryset = RoleMapping.objects.all()
    serializer_class = RoleMappingSerializer

    def perform_destroy(self, mapping: RoleMapping) -> None:
        remove_mapping(mapping, self.access.visitor)
