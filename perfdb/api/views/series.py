"""Series, their histories and their charts."""

from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from msgspec import Struct
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from perfdb.alerts.history_chart import Zoom, find_overlays, history_chart
from perfdb.alerts.merge_and_archive import merge_series, set_archived, undo_series_merge
from perfdb.alerts.queries import current_changes
from perfdb.alerts.serializers import ChangeSerializer
from perfdb.api.validation import text_filter
from perfdb.api.views.base import ProjectViewSet
from perfdb.measure.errors import InvalidInput
from perfdb.projects.access import Can
from perfdb.projects.links import page_url
from perfdb.results.bulk import fetch_rows
from perfdb.results.chart_images import image_response
from perfdb.results.history import included_results, search, tracked_series
from perfdb.results.models import Rule, Series
from perfdb.results.packing import unpack_floats
from perfdb.results.patterns import SeriesName
from perfdb.results.public_fields import PublicFilter
from perfdb.results.rules import policy_of


class HistoryPoint(Struct, gc=False):
    commit: str | None
    run: int
    value: float
    commit_time: datetime | None


class History(Struct):
    """Oldest first."""

    points: list[HistoryPoint]


class SeriesSerializer(serializers.ModelSerializer[Series]):
    url = serializers.SerializerMethodField()
    suite = serializers.CharField(source="track.suite", read_only=True)
    environment = serializers.CharField(source="track.environment", read_only=True)
    branch = serializers.CharField(source="track.branch", read_only=True)
    points = serializers.IntegerField(source="summary.points", read_only=True, allow_null=True)
    latest = serializers.FloatField(source="summary.latest", read_only=True, allow_null=True)
    noise = serializers.FloatField(source="summary.noise", read_only=True, allow_null=True)
    detectable = serializers.FloatField(
        source="summary.detectable", read_only=True, allow_null=True
    )
    note = serializers.CharField(source="summary.note", read_only=True, allow_null=True)
    modes = serializers.SerializerMethodField()
    muted = serializers.SerializerMethodField(help_text="A rule mutes it now.")

    class Meta:
        model = Series
        read_only_fields = ["name", "params", "metric", "version", "unit", "better", "merged_into"]
        fields = [
            *("id", "url", "suite", "environment", "branch", *read_only_fields, "archived"),
            *("points", "latest", "noise", "detectable", "modes", "note", "muted"),
        ]

    def get_url(self, series: Series) -> str:
        return page_url("series", self.context["access"].project.slug, series.pk)

    def get_muted(self, series: Series) -> bool:
        return bool(self._mutes and policy_of(self._mutes, SeriesName.of(series)).muted)

    @cached_property
    def _mutes(self) -> list[Rule]:
        return list(self.context["access"].project.rules.filter(mute=True))

    def get_modes(self, series: Series) -> list[float]:
        return unpack_floats(series.summary.modes).tolist() if hasattr(series, "summary") else []

    def update(self, series: Series, data: dict[str, Any]) -> Series:
        set_archived(series, data.get("archived", series.archived), self.context["access"].actor)
        return series


class MergeSerializer(serializers.Serializer[Any]):
    into = serializers.IntegerField(help_text="The id of the series with the new name.")


class SeriesFilter(serializers.Serializer[Any]):
    q = text_filter(help_text="Words to find in the name, params, metric, suite or environment.")
    suite = text_filter("track__suite")
    environment = text_filter("track__environment")
    branch = text_filter("track__branch")
    metric = text_filter()
    archived = serializers.BooleanField(default=False, help_text="Lists the archived ones instead.")


class ChartQuery(serializers.Serializer[Any]):
    scale = serializers.ChoiceField(["linear", "log"], default="linear")
    values = serializers.ChoiceField(["measured", "adjusted"], default="measured")
    overlay = serializers.ListField(
        child=serializers.IntegerField(min_value=0, max_value=2**31 - 1),
        required=False,
        help_text="Other series in the same unit.",
    )

    def get_fields(self) -> dict[str, Any]:
        """`from` cannot be the name of an attribute."""
        ends = {"from": "The first run to show, with `to`.", "to": "The last run to show."}
        zoom = {k: serializers.IntegerField(required=False, help_text=v) for k, v in ends.items()}
        return super().get_fields() | zoom


class SeriesViewSet(
    ProjectViewSet, mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.UpdateModelMixin
):
    queryset = Series.objects.select_related("track", "summary")
    serializer_class = SeriesSerializer
    ordering = ("id",)
    queries = {"list": SeriesFilter, "png": ChartQuery, "svg": ChartQuery}
    needs = dict.fromkeys(("list", "retrieve", "history", "changes", "png", "svg"), Can.VIEW)
    needs |= dict.fromkeys(("partial_update", "merge", "undo_merge"), Can.MAINTAIN)

    def get_queryset(self) -> QuerySet[Series]:
        if self.action != "list":
            return self.queryset.filter(track__project=self.project).exclude(track__branch="")
        return search(tracked_series(self.project), self.query.pop("q", ""))

    @extend_schema(responses=History)
    @action(detail=True)
    def history(self, request: Request, slug: str, pk: str) -> Response:
        rows = included_results(self._current()).values_list(
            "run__commit", "run", "value", "run__revision__time"
        )
        points = [HistoryPoint(c or None, run, value, at) for c, run, value, at in fetch_rows(rows)]
        return Response(History(points))

    @extend_schema(responses=ChangeSerializer(many=True))
    @action(detail=True)
    def changes(self, request: Request, slug: str, pk: str) -> Response:
        """Every change detected in the series, improvements too."""
        changes = current_changes(self._current()).select_related("series__track")
        page = self.paginate_queryset(changes)
        return self.get_paginated_response(ChangeSerializer(page, many=True).data)

    @extend_schema(request=MergeSerializer)
    @action(detail=True, methods=["post"])
    def merge(self, request: Request, slug: str, pk: str) -> Response:
        """Continue this series' history, alerts and triage under another's name."""
        old = self.get_object()
        new = self.get_queryset().filter(pk=self.validated_body(MergeSerializer)["into"]).first()
        if new is None:
            raise InvalidInput("the project has no such series", "into")
        merge_series(old, new)
        return Response(self.get_serializer(new).data)

    @extend_schema(responses={204: None})
    @merge.mapping.delete
    def undo_merge(self, request: Request, slug: str, pk: str) -> Response:
        """Give this merged series its own history, alerts and triage back."""
        undo_series_merge(self.get_object())
        return Response(status=204)

    @extend_schema(responses={(200, "image/png"): OpenApiTypes.BINARY})
    def png(self, request: Request, slug: str, pk: int) -> HttpResponse:
        return self._chart("png")

    @extend_schema(responses={(200, "image/svg+xml"): OpenApiTypes.BINARY})
    def svg(self, request: Request, slug: str, pk: int) -> HttpResponse:
        return self._chart("svg")

    def _current(self) -> Series:
        """An address from before a merge goes on giving the history."""
        series: Series = self.get_object()
        return series.merged_into or series

    def _chart(self, kind: Literal["png", "svg"]) -> HttpResponse:
        series, query = self._current(), self.query
        chart = history_chart(
            series,
            find_overlays(series, query.get("overlay", ())),
            adjusted=query["values"] == "adjusted",
            zoom=Zoom(query.get("from"), query.get("to")),
            public=PublicFilter(self.access),
        )
        return image_response(self.request._request, chart, kind, log=query["scale"] == "log")
