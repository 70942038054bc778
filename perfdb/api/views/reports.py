"""The report of a period, and the suite's health."""

from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from msgspec import Struct
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from perfdb.alerts import health
from perfdb.alerts.report import build_report
from perfdb.alerts.report_markdown import to_markdown
from perfdb.alerts.report_periods import PERIODS, read_period
from perfdb.alerts.report_records import Report
from perfdb.api.validation import text_filter
from perfdb.api.views.base import ProjectViewSet
from perfdb.projects.access import Can
from perfdb.results.public_fields import visible


def _choice(options: Any, help_text: str) -> serializers.ChoiceField:
    return serializers.ChoiceField(list(options), required=False, help_text=help_text)


class TracksQuery(serializers.Serializer[Any]):
    suite = text_filter(help_text="Only this suite.")
    environment = text_filter(help_text="Only this environment.")
    branch = text_filter(help_text="A tracked branch, if not the default one.")


class ReportQuery(TracksQuery):
    period = _choice(
        PERIODS, "In place of `since` and `until`. By default, the newest run's quarter."
    )
    since = text_filter(help_text="A tag, a date or a commit. By default, the release before.")
    until = text_filter(help_text="A tag, a date or a commit. By default, today.")


class HealthQuery(TracksQuery):
    days = _choice(health.WINDOWS, "How far back from the newest run to count. By default, 90.")
    by = _choice(health.LEVELS, "A row for each benchmark, or for each set of its params.")
    sort = _choice(health.ORDERS, "By default, those of most concern come first.")
    q = text_filter(help_text="Words in the name, params, suite or environment.")
    name = text_filter(help_text="Only the benchmark of this name.")


class HealthTable(Struct):
    results: list[health.HealthRow]
    next: None = None


class Reports(ProjectViewSet):
    needs = dict.fromkeys(("report", "markdown", "health"), Can.VIEW)
    queries = {"report": ReportQuery, "markdown": ReportQuery, "health": HealthQuery}

    @extend_schema(operation_id="report", responses=Report)
    def report(self, request: Request, slug: str) -> Response:
        """What got better and worse in a period or a release, and what was done about it."""
        return Response(self._report())

    @extend_schema(
        operation_id="report_markdown", responses={(200, "text/markdown"): OpenApiTypes.STR}
    )
    def markdown(self, request: Request, slug: str) -> HttpResponse:
        """The report as Markdown, for release notes."""
        text = to_markdown(self.project, visible(self.access, self._report()))
        return HttpResponse(text, "text/markdown; charset=utf-8")

    @extend_schema(operation_id="health", responses=HealthTable)
    def health(self, request: Request, slug: str) -> Response:
        """Each benchmark's noise, smallest detectable change, time, false alarms and failures."""
        return Response(HealthTable(health.read_health(self.project, **self.query)))

    def _report(self) -> Report:
        ends = {name: self.query.pop(name, "") for name in ("period", "since", "until")}
        return build_report(self.project, read_period(self.project, **ends), **self.query)
