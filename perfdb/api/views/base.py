"""What every route under a project shares."""

from typing import Any, ClassVar

from django.contrib.auth.models import AnonymousUser
from django.db.models import QuerySet
from rest_framework import mixins
from rest_framework.exceptions import NotAuthenticated, NotFound, PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from perfdb.api.authentication import visitor
from perfdb.api.validation import StrictViewSet, check_types
from perfdb.projects.access import Access, Can, find_access, requirement
from perfdb.projects.models import Project
from perfdb.results.public_fields import visible

NO_TOKEN = "Send a token, as `Authorization: Bearer TOKEN`."


def authorize(request: Request, slug: str, need: Can) -> Access:
    who = visitor(request)
    access = find_access(who, slug, need)
    if access and access.can(need):
        return access
    if isinstance(who, AnonymousUser):
        raise NotAuthenticated(NO_TOKEN)
    if access is None:
        raise NotFound(f"There is no project {slug!r}, or it is not open to you.")
    raise PermissionDenied(f"This needs {requirement(who, need)} in project {slug!r}.")


class ProjectViewSet(StrictViewSet):
    needs: ClassVar[dict[str, Can]] = {}
    """By action. One that is not listed is for admins alone."""
    lookup_value_regex = "[0-9]{1,18}"
    ordering: tuple[str, ...] = ("-id",)
    access: Access

    def check_permissions(self, request: Request) -> None:
        need = self.needs.get(self.action, Can.ADMINISTER)
        if self.action:
            self.access = authorize(request, self.kwargs["slug"], need)

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(response, Response) and not response.exception:
            response.data = visible(self.access, response.data)
        return super().finalize_response(request, response, *args, **kwargs)

    @property
    def project(self) -> Project:
        return self.access.project

    def get_queryset(self) -> QuerySet[Any]:
        return super().get_queryset().filter(project=self.project)

    def get_serializer_context(self) -> dict[str, Any]:
        # The schema generator makes views that never met a request.
        return {"access": getattr(self, "access", None)}

    def perform_create(self, serializer: BaseSerializer[Any]) -> None:
        serializer.save(project=self.project)

    def validated_body(self, kind: type[BaseSerializer[Any]]) -> Any:
        serializer = kind(data=self.request.data)
        check_types(serializer, self.request.data)
        serializer.is_valid(raise_exception=True)
        return serializer.validated_data


class Collection(
    ProjectViewSet, mixins.ListModelMixin, mixins.CreateModelMixin, mixins.DestroyModelMixin
):
    """Rows that can be listed, created and deleted."""
