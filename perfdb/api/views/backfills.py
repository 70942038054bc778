"""Backfills, which measure a schedule's suites at past commits or versions."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from perfdb.alerts.queries import backfill_alerts
from perfdb.api.views.base import ProjectViewSet
from perfdb.jobs.backfills import cancel_backfill, progress, start_backfill, with_job_counts
from perfdb.jobs.models import Backfill
from perfdb.measure.errors import InvalidInput
from perfdb.projects.access import VIEW_PRIVATE, Can
from perfdb.projects.links import page_url


class NewBackfill(serializers.ModelSerializer[Backfill]):
    schedule = serializers.IntegerField(min_value=1, max_value=2**63 - 1)

    class Meta:
        model = Backfill
        fields = ["schedule", "range", "count"]


class BackfillSerializer(serializers.ModelSerializer[Backfill]):
    progress = serializers.SerializerMethodField(
        help_text="In jobs: `measured`, `failed`, `skipped` and `left`."
    )
    alerts = serializers.SerializerMethodField(help_text="The regressions that it found.")
    url = serializers.SerializerMethodField()

    class Meta:
        model = Backfill
        fields = [
            *("id", "schedule", "range", "count", "state", "error", "progress", "alerts"),
            *("created_at", "ended_at", "url"),
        ]

    def get_progress(self, backfill: Backfill) -> dict[str, int]:
        return progress(backfill)._asdict()

    def get_alerts(self, backfill: Backfill) -> list[int]:
        return list(backfill_alerts(backfill).values_list("id", flat=True))

    def get_url(self, backfill: Backfill) -> str:
        return page_url("backfill", self.context["access"].project.slug, backfill.pk)


class Backfills(ProjectViewSet, mixins.ListModelMixin, mixins.RetrieveModelMixin):
    """Starting one is for admins, since a range can name any commit for the workers to run."""

    queryset = Backfill.objects.all()
    serializer_class = BackfillSerializer
    needs = {"list": VIEW_PRIVATE, "retrieve": VIEW_PRIVATE, "cancel": Can.MAINTAIN}

    def get_queryset(self) -> QuerySet[Any]:
        return with_job_counts(super().get_queryset())

    @extend_schema(request=NewBackfill, responses={201: BackfillSerializer})
    def create(self, request: Request, slug: str) -> Response:
        asked = self.validated_body(NewBackfill)
        if not (schedule := self.project.schedules.filter(pk=asked["schedule"]).first()):
            known = ", ".join(f"{each.pk} ({each})" for each in self.project.schedules.all()[:20])
            raise InvalidInput(f"there is no such schedule; it has {known or 'none'}", "schedule")
        started = start_backfill(schedule, asked.get("range", ""), asked.get("count"))
        return Response(self.get_serializer(self.get_queryset().get(pk=started.pk)).data, 201)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, slug: str, pk: str) -> Response:
        cancel_backfill(self.get_object())
        return self.retrieve(request)
