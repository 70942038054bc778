"""A project's connection to its forge, and the issues of its alerts."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from perfdb.api.views.base import ProjectViewSet
from perfdb.api.views.schedules import names
from perfdb.forges import connections
from perfdb.forges.connections import OPTION_FIELDS, SIGN_IN_FIELDS
from perfdb.forges.models import AlertIssue, Connection, ForgeTask
from perfdb.forges.queue import ask_for_issue
from perfdb.measure.errors import InvalidInput
from perfdb.projects.access import VIEW_PRIVATE, Can

MAX_TASKS = 100


class NewConnection(serializers.ModelSerializer[Connection]):
    class Meta:
        model = Connection
        fields = SIGN_IN_FIELDS
        extra_kwargs = {"secret": {"write_only": True}}


class ConnectionSerializer(serializers.ModelSerializer[Connection]):
    required_suites = names(required=False, help_text="The status is pending until each has run.")
    status_name = serializers.CharField(read_only=True, help_text="The check to require.")

    class Meta:
        model = Connection
        read_only_fields = ["kind", "url", "api_url", "app_id", "account", "private", "error"]
        fields = ["id", *read_only_fields, "status_name", *OPTION_FIELDS]

    def update(self, connection: Connection, data: dict[str, Any]) -> Connection:
        for name, value in data.items():
            setattr(connection, name, value)
        connections.save_options(connection)
        return connection


class ForgeTaskSerializer(serializers.ModelSerializer[ForgeTask]):
    class Meta:
        model = ForgeTask
        fields = ["kind", "subject", "outcome", "error", "attempts", "tried_at", "due_at"]


class ForgeLog(serializers.Serializer[Any]):
    tasks = ForgeTaskSerializer(many=True, help_text=f"The newest {MAX_TASKS}.")


class Forges(
    ProjectViewSet, mixins.ListModelMixin, mixins.UpdateModelMixin, mixins.DestroyModelMixin
):
    """A project has at most one. Posting tries the sign-in, and replaces the one that is there."""

    queryset = Connection.objects.select_related("project")
    serializer_class = ConnectionSerializer

    @extend_schema(request=NewConnection, responses={201: ConnectionSerializer})
    def create(self, request: Request, slug: str) -> Response:
        made = connections.connect(self.project, **self.validated_body(NewConnection))
        return Response(self.get_serializer(made).data, 201)

    @extend_schema(responses=ForgeLog)
    @action(detail=True)
    def log(self, request: Request, slug: str, pk: str) -> Response:
        tasks = connections.recent_tasks(self.get_object())[:MAX_TASKS]
        return Response(ForgeLog({"tasks": tasks}).data)

    @extend_schema(request=None, responses={204: None})
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, slug: str, pk: str) -> Response:
        connections.retry_now(self.get_object())
        return Response(status=204)


class IssueSerializer(serializers.ModelSerializer[AlertIssue]):
    alert = serializers.IntegerField(source="alert_id", min_value=1, max_value=2**63 - 1)

    class Meta:
        model = AlertIssue
        read_only_fields = ["number", "url", "closed"]
        fields = ["alert", *read_only_fields]


class Issues(ProjectViewSet, mixins.ListModelMixin):
    """A new one is opened in the background, and has no `number` until then."""

    queryset = AlertIssue.objects.all()
    serializer_class = IssueSerializer
    needs = {"list": VIEW_PRIVATE, "create": Can.MAINTAIN}

    def get_queryset(self) -> QuerySet[Any]:
        return AlertIssue.objects.filter(connection__project=self.project)

    @extend_schema(responses={201: IssueSerializer})
    def create(self, request: Request, slug: str) -> Response:
        pk = self.validated_body(IssueSerializer)["alert_id"]
        if not (alert := self.project.alerts.filter(pk=pk).first()):
            raise InvalidInput("the project has no such alert", "alert")
        return Response(self.get_serializer(ask_for_issue(alert)).data, 201)
