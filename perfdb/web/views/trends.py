"""One card of the overview's trends: its image, its points, and retiring its suite."""

from typing import Literal, NamedTuple

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404

from perfdb.alerts.history_chart import axis_label, place_of
from perfdb.alerts.merge_and_archive import set_suite_archived
from perfdb.charts.history import HistoryChart, Note
from perfdb.measure.errors import InvalidInput
from perfdb.projects.access import Can
from perfdb.results.annotations import ChartRun, chart_markers, read_chart_runs
from perfdb.results.chart_images import image_response
from perfdb.results.models import Track
from perfdb.results.public_fields import PublicFilter
from perfdb.results.trends import read_trends
from perfdb.web import downloads
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done

POINT_COLUMNS = {
    "run": "run.id",
    "commit": "run.commit",
    "commit_time": "run.committed_at",
    "started_at": "run.started_at",
    "index": "value",
}


class TrendPoint(NamedTuple):
    run: ChartRun
    value: float


@project_page(Can.VIEW)
def image(request: ProjectRequest, pk: int, kind: Literal["png", "svg"]) -> HttpResponseBase:
    track = _track(request, pk)
    found = _points(request, track)
    runs = [point.run for point in found]
    places = {run.id: place for place, run in enumerate(runs)}
    (markers,) = chart_markers(request.project, [runs], PublicFilter(request.access))
    chart = HistoryChart(
        title=f"{track.suite}: geometric mean, as 1 at the start",
        subtitle=f"{track.environment} · {track.branch}",
        unit="",
        better="lower",
        values=[point.value for point in found],
        spreads=[(point.value, point.value) for point in found],
        labels=[axis_label(run) for run in runs],
        marks=[],
        notes=[Note(place_of(each, places, len(runs)), each.kind, each.text) for each in markers],
    )
    return image_response(request, chart, kind)


@project_page(Can.VIEW)
def points(request: ProjectRequest, pk: int) -> HttpResponseBase:
    found = _points(request, _track(request, pk))
    if not downloads.requested_format(request):
        raise InvalidInput("give csv or json", "format")
    return downloads.download(request, f"trend-{pk}", found, POINT_COLUMNS)


@project_page(post=Can.MAINTAIN)
def archive(request: ProjectRequest, pk: int) -> HttpResponseBase:
    archived = request.POST.get("archived") == "true"
    count = set_suite_archived(_track(request, pk), archived, request.access.actor)
    message = f"{'Archived' if archived else 'Restored'} {count:,} series."
    return redirect_done(request, message, "overview")


def _track(request: ProjectRequest, pk: int) -> Track:
    return get_object_or_404(request.project.tracks.exclude(branch=""), pk=pk)


def _points(request: ProjectRequest, track: Track) -> list[TrendPoint]:
    """None where no series has a direction."""
    (trend,) = read_trends(request.project, [track])
    runs = read_chart_runs(run.pk for run in trend.runs)
    return [
        TrendPoint(runs[r.pk], value) for r, value in zip(trend.runs, trend.index, strict=False)
    ]
