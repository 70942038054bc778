"""Every result, as one table."""

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from perfdb.api.validation import PeriodFilter, pop_period
from perfdb.api.views.base import ProjectViewSet
from perfdb.api.views.series import SeriesFilter
from perfdb.projects.access import Can
from perfdb.results.history import search, tracked_series
from perfdb.results.results_table import EXTRA_COLUMNS, ResultsTable


class ResultsFilter(SeriesFilter, PeriodFilter):
    extra = serializers.BooleanField(default=False, help_text=f"Adds {', '.join(EXTRA_COLUMNS)}.")


class Results(ProjectViewSet):
    needs = {"table": Can.VIEW}
    queries = {"table": ResultsFilter}

    @extend_schema(operation_id="results", responses={(200, "text/csv"): OpenApiTypes.STR})
    def table(self, request: Request, slug: str) -> StreamingHttpResponse:
        """One row a result, with a column for each param. Values are in base units."""
        query = self.query
        period, extra, words = pop_period(query), query.pop("extra"), query.pop("q", "")
        series = search(tracked_series(self.project), words).filter(**query)
        disposition = content_disposition_header(True, f"{slug}-results.csv")
        return StreamingHttpResponse(
            ResultsTable(series, period, extra=extra).lines(),
            "text/csv; charset=utf-8",
            headers={"Content-Disposition": disposition},
        )
