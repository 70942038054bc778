"""The repositories behind uploaded suites."""

from typing import Any

from rest_framework import mixins, serializers

from perfdb.api.views.base import Collection
from perfdb.api.views.schedules import names
from perfdb.jobs.models import SuiteRepository
from perfdb.jobs.repositories import save_repository
from perfdb.projects.access import VIEW_PRIVATE


class RepositorySerializer(serializers.ModelSerializer[SuiteRepository]):
    tags = names(required=False, help_text="A worker must have all of them.")

    class Meta:
        model = SuiteRepository
        exclude = ["project"]

    def create(self, data: dict[str, Any]) -> SuiteRepository:
        return save_repository(SuiteRepository(**data))

    def update(self, repository: SuiteRepository, data: dict[str, Any]) -> SuiteRepository:
        for name, value in data.items():
            setattr(repository, name, value)
        return save_repository(repository)


class Repositories(Collection, mixins.RetrieveModelMixin, mixins.UpdateModelMixin):
    """Whoever may name one can run code on the project's workers."""

    queryset = SuiteRepository.objects.all()
    serializer_class = RepositorySerializer
    needs = {"list": VIEW_PRIVATE, "retrieve": VIEW_PRIVATE}
