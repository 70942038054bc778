"""Projects, their members, their tokens and their export."""

from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.exceptions import NotAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from perfdb.accounts.invitations import add_member
from perfdb.accounts.membership import change_role, remove_member
from perfdb.alerts.project_settings import save_settings
from perfdb.api.authentication import visitor
from perfdb.api.validation import StrictViewSet
from perfdb.api.views.base import NO_TOKEN, Collection, ProjectViewSet, authorize
from perfdb.maintenance.export_project import export_project
from perfdb.notify.subscriptions import subscribe_creator
from perfdb.projects.access import Can, person_behind, visible_projects
from perfdb.projects.links import page_url
from perfdb.projects.members import find_user
from perfdb.projects.models import SLUG, Member, Project, Token
from perfdb.projects.tokens import create_token, in_each_project, revoke_token


class ProjectSerializer(serializers.ModelSerializer[Project]):
    url = serializers.SerializerMethodField()
    tracked_branches = serializers.ListField(
        child=serializers.CharField(max_length=200), max_length=100, required=False
    )

    class Meta:
        model = Project
        exclude = ["id", "key_rules_version"]
        read_only_fields = ["created_at"]

    def get_url(self, project: Project) -> str:
        return page_url("overview", project.slug)

    def update(self, project: Project, data: dict[str, Any]) -> Project:
        return save_settings(project.pk, data)

    def validate_slug(self, slug: str) -> str:
        if isinstance(self.instance, Project) and slug != self.instance.slug:
            raise serializers.ValidationError("it cannot be changed, as links and scripts use it")
        return slug


@extend_schema(tags=["projects"])
class Projects(
    StrictViewSet,
    mixins.ListModelMixin,
    mixins.CreateModelMixin,
    mixins.RetrieveModelMixin,
    mixins.UpdateModelMixin,
):
    """The projects that are open to you. Only a signed-in superuser can create one."""

    serializer_class = ProjectSerializer
    lookup_field = "slug"
    lookup_value_regex = SLUG
    ordering = ("slug",)

    def check_permissions(self, request: Request) -> None:
        if self.action == "create" and not request.user.is_superuser:
            self.permission_denied(request, "Only a superuser can create a project.")

    def perform_create(self, serializer: serializers.BaseSerializer[Project]) -> None:
        subscribe_creator(serializer.save(), self.request.user)

    def get_queryset(self) -> QuerySet[Project]:
        return visible_projects(visitor(self.request))

    def get_object(self) -> Project:
        need = Can.VIEW_RUNS if self.action == "retrieve" else Can.ADMINISTER
        return authorize(self.request, self.kwargs["slug"], need).project


class MemberSerializer(serializers.ModelSerializer[Member]):
    user = serializers.CharField(
        max_length=254, help_text="A user name, or an email address, which may be a new person's."
    )
    email = serializers.CharField(source="user.email", read_only=True)

    class Meta:
        model = Member
        fields = ["id", "user", "email", "role"]

    def create(self, data: dict[str, Any]) -> Member:
        if member := data["project"].members.filter(user=find_user(data["user"])).first():
            change_role(member, data["role"], self.context["access"].visitor)
        return member or add_member(data["project"], data["user"], data["role"])


class Members(Collection):
    """Posting a user who is a member already changes their role."""

    queryset = Member.objects.select_related("user")
    serializer_class = MemberSerializer

    def perform_destroy(self, member: Member) -> None:
        remove_member(member, self.access.visitor)


class TokenSerializer(serializers.ModelSerializer[Token]):
    created_by = serializers.CharField(
        read_only=True, allow_null=True, help_text="Null if it was made on the server, or unknown."
    )

    class Meta:
        model = Token
        fields = ["id", "name", "scope", "hint", "created_by", "created_at", "revoked_at"]
        read_only_fields = ["hint", "created_at", "revoked_at"]


class NewTokenSerializer(TokenSerializer):
    token = serializers.CharField(read_only=True, help_text="Shown this once.")

    class Meta(TokenSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "token"]


class Tokens(ProjectViewSet, mixins.ListModelMixin, mixins.DestroyModelMixin):
    """Deleting a token revokes it."""

    queryset = Token.objects.select_related("created_by")
    serializer_class = TokenSerializer

    @extend_schema(responses={201: NewTokenSerializer})
    def create(self, request: Request, slug: str) -> Response:
        asked, by = self.validated_body(TokenSerializer), person_behind(self.access.visitor)
        token, secret = create_token(self.project, **asked, by=by)
        return Response({**TokenSerializer(token).data, "token": secret}, 201)

    def perform_destroy(self, token: Token) -> None:
        revoke_token(token)


class OwnTokenSerializer(serializers.ModelSerializer[Token]):
    project = serializers.SerializerMethodField(help_text="Null for a shared worker's.")
    projects = serializers.SerializerMethodField()

    class Meta:
        model = Token
        fields = ["project", "projects", "name", "scope"]

    def get_project(self, token: Token) -> str | None:
        return None if token.shared else token.project.slug

    def get_projects(self, token: Token) -> list[str]:
        return [each.project.slug for each in in_each_project(token)]


class OwnToken(StrictViewSet):
    """The project and scope of the token that asks."""

    @extend_schema(responses=OwnTokenSerializer, tags=["tokens"])
    def retrieve(self, request: Request) -> Response:
        if not isinstance(request.auth, Token):
            raise NotAuthenticated(NO_TOKEN)
        return Response(OwnTokenSerializer(request.auth).data)


class Export(ProjectViewSet):
    @extend_schema(
        operation_id="export", responses={(200, "application/gzip"): OpenApiTypes.BINARY}
    )
    def export(self, request: Request, slug: str) -> StreamingHttpResponse:
        """For `perfdb manage import_project`. It holds no password hashes."""
        headers = {
            "Content-Disposition": f'attachment; filename="{slug}.jsonl.gz"',
            "Cache-Control": "no-store",
        }
        chunks = export_project(self.project) if request.method == "GET" else iter(())
        return StreamingHttpResponse(chunks, "application/gzip", headers=headers)
