"""Schedules, and the notices of their missed runs."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from perfdb.api.validation import refuse_unknown
from perfdb.api.views.base import Collection, ProjectViewSet
from perfdb.jobs.models import Notice, Schedule, Slot
from perfdb.jobs.schedule_status import schedule_warnings
from perfdb.jobs.schedules import delete_schedule, run_now, save_schedule
from perfdb.measure.job_specs import Subject
from perfdb.projects.access import VIEW_PRIVATE, Can


def names(**options: Any) -> serializers.ListField:
    return serializers.ListField(
        child=serializers.CharField(max_length=200), max_length=100, **options
    )


@extend_schema_field(Subject)  # type: ignore[arg-type]
class SubjectField(serializers.JSONField):
    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict):
            refuse_unknown(data, Subject.__struct_fields__, "field", "subject")
        return super().to_internal_value(data)


class ScheduleSerializer(serializers.ModelSerializer[Schedule]):
    suites = names(min_length=1)
    tags = names(required=False, help_text="A worker must have all of them.")
    environments = names(
        required=False, help_text="One job for each. With none, where it first ran."
    )
    subject = SubjectField(required=False)
    warnings = serializers.SerializerMethodField(help_text="Why it cannot alert, if it cannot.")

    class Meta:
        model = Schedule
        exclude = ["project", "deleted"]
        read_only_fields = ["next_due_at"]

    def get_warnings(self, schedule: Schedule) -> list[str]:
        return list(schedule_warnings(self.context["access"].project, [schedule]).values())

    def create(self, data: dict[str, Any]) -> Schedule:
        return save_schedule(Schedule(**data))

    def update(self, schedule: Schedule, data: dict[str, Any]) -> Schedule:
        for name, value in data.items():
            setattr(schedule, name, value)
        return save_schedule(schedule)


class SlotSerializer(serializers.ModelSerializer[Slot]):
    class Meta:
        model = Slot
        fields = ["id", "schedule", "due_at", "jobs"]


class Schedules(Collection, mixins.RetrieveModelMixin, mixins.UpdateModelMixin):
    """Whoever may write a schedule can run code on the project's workers."""

    queryset = Schedule.objects.all()
    serializer_class = ScheduleSerializer
    needs = {"list": VIEW_PRIVATE, "retrieve": VIEW_PRIVATE, "run": Can.MAINTAIN}

    def perform_destroy(self, schedule: Schedule) -> None:
        delete_schedule(schedule)

    @extend_schema(request=None, responses={201: SlotSerializer})
    @action(detail=True, methods=["post"])
    def run(self, request: Request, slug: str, pk: str) -> Response:
        """Queue the schedule's jobs now."""
        return Response(SlotSerializer(run_now(self.get_object())).data, 201)


class NoticeSerializer(serializers.ModelSerializer[Notice]):
    class Meta:
        model = Notice
        fields = "__all__"


class Notices(ProjectViewSet, mixins.ListModelMixin):
    """One for each stretch in which a schedule missed its runs."""

    queryset = Notice.objects.all()
    serializer_class = NoticeSerializer
    needs = {"list": VIEW_PRIVATE}

    def get_queryset(self) -> QuerySet[Notice]:
        return self.queryset.filter(schedule__project=self.project)
