"""One series: its page, the data of its chart, and merging or archiving it."""

import re
from itertools import chain
from urllib.parse import urlencode

from csp.decorators import csp_update
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from perfdb.alerts.history_chart import MAX_OVERLAYS, Zoom, find_overlays
from perfdb.alerts.merge_and_archive import merge_series, set_archived, undo_series_merge
from perfdb.alerts.queries import current_changes
from perfdb.dashboards.from_charts import series_panel
from perfdb.measure.errors import InvalidInput
from perfdb.projects.access import Can
from perfdb.projects.links import absolute
from perfdb.results.adjusted_values import has_adjustment
from perfdb.results.history import included_results, search, tracked_series
from perfdb.results.models import HISTORY_ORDER, Result, Series
from perfdb.results.packing import unpack_floats
from perfdb.results.paging import by_key
from perfdb.results.public_fields import PublicFilter
from perfdb.results.related_series import related_series
from perfdb.results.run_windows import TrackWindow, read_track_windows
from perfdb.web import chart_data, downloads, query_params
from perfdb.web.dashboard_forms import panel_query
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done, render_page
from perfdb.web.views.alerts import CHANGE_COLUMNS

MAX_RELATED = 40
RECENT_RUNS = 10
ZOOM = ("from", "to")

POINT_COLUMNS: downloads.Columns = {
    "run": "run_id",
    **downloads.named_columns("run.commit", "run.started_at", "value", "series.unit"),
    **downloads.named_columns("run.commit_time", "series_id", "series.track.environment"),
    **downloads.named_columns("series.name", "series.params", "series.metric"),
}


@csp_update({"style-src": ["'unsafe-inline'"]})  # Plotly writes style elements.
@project_page(Can.VIEW)
def series(request: ProjectRequest, pk: int) -> HttpResponseBase:
    project = request.project
    own = Series.objects.filter(track__project=project).select_related("track", "summary")
    found = get_object_or_404(own, pk=pk)
    successor = found.merged_into or (not found.track.has_history and _tracked_equivalent(found))
    if successor:
        return _moved(request, successor, _overlays(request, successor))
    if not found.track.has_history:
        return render_page(request, "series_untracked", series=found)
    overlays = _overlays(request, found)
    if {each.pk for each in overlays} != {*query_params.numbers(request.GET, "overlay")} - {pk}:
        return _moved(request, found, overlays)
    changes = current_changes(found).select_related("series__track", "run__revision").reverse()
    if downloads.requested_format(request):
        name = f"series-{pk}"
        if query_params.choice(request, "table", ("history", "changes")) == "changes":
            return downloads.download(request, f"{name}-changes", changes, CHANGE_COLUMNS)
        lines = (
            included_results(each).select_related("run__revision", "series__track").defer("samples")
            for each in (found, *overlays)
        )
        points = chain.from_iterable(by_key(line, downloads.BATCH_ROWS) for line in lines)
        return downloads.download(request, name, points, POINT_COLUMNS)

    (runs,) = read_track_windows([TrackWindow(found.track_id, RECENT_RUNS)]).values()
    recent = Result.objects.filter(series=found, run__in=runs).select_related("run__revision")
    relatives = [each for each in related_series(project, found) if each not in overlays]
    image = absolute(reverse("api:chart-svg", args=[project.slug, pk]))
    log = query_params.choice(request, "scale", ("linear", "log")) == "log"
    own_adjustment = has_adjustment(found)
    adjustable = own_adjustment or any(map(has_adjustment, overlays))
    adjusted = _wants_adjusted(request) and adjustable
    image_options = [("scale", "log")] * log + [("values", "adjusted")] * adjusted
    image_options += [("overlay", str(each.pk)) for each in overlays]
    image_options += [(end, str(run)) for end, run in zip(ZOOM, _zoom(request), strict=True) if run]
    return render_page(
        request,
        "series",
        series=found,
        log=log,
        own_adjustment=own_adjustment,
        adjustable=adjustable,
        adjusted=adjusted,
        image_query=f"?{urlencode(image_options)}" if image_options else "",
        overlays=overlays,
        relatives=relatives[: MAX_RELATED if len(overlays) < MAX_OVERLAYS else 0],
        changes=query_params.paginate(request, changes, 10),
        recent=list(recent.order_by(*(f"-run__{field}" for field in HISTORY_ORDER))),
        modes=unpack_floats(found.summary.modes).tolist() if hasattr(found, "summary") else [],
        embed=f"![History]({image})",
        panel=panel_query(series_panel([found, *overlays], log=log)).urlencode(),
        old_names=list(found.aliases.select_related("merge").order_by("-pk")[:MAX_RELATED]),
    )


@project_page(Can.VIEW)
def chart_json(request: ProjectRequest, pk: int) -> HttpResponseBase:
    found = get_object_or_404(_with_merged(request), pk=pk)
    found = found.merged_into or found
    data = chart_data.encode(
        found,
        _overlays(request, found),
        public=PublicFilter(request.access),
        adjusted=_wants_adjusted(request),
        zoom=_zoom(request),
    )
    return HttpResponse(data, "application/json")


@project_page(post=Can.MAINTAIN)
def archive(request: ProjectRequest, pk: int) -> HttpResponseBase:
    found = get_object_or_404(tracked_series(request.project), pk=pk)
    set_archived(found, request.POST.get("archived") == "true", request.access.actor)
    state = "archived" if found.archived else "active again"
    return redirect_done(request, f"The series is {state}.", "series", pk)


@project_page(Can.MAINTAIN, post=Can.MAINTAIN)
def merge(request: ProjectRequest, pk: int) -> HttpResponseBase:
    tracked = tracked_series(request.project)
    old = get_object_or_404(tracked, pk=pk)
    if request.method == "POST":
        if not (new := tracked.filter(pk__in=query_params.numbers(request.POST, "into")).first()):
            raise InvalidInput("choose the series that has the new name", "into")
        merge_series(old, new)
        return redirect_done(request, "The two histories are merged.", "series", new.pk)
    others = tracked.filter(track=old.track_id, unit=old.unit).exclude(pk=pk)
    others = others if old.archived else others.filter(archived=False)
    # The new name is usually among the newest series.
    others = search(others, query_params.text(request, "q")).order_by("-pk")
    page = query_params.paginate(request, others, 20)
    return render_page(request, "merge", series=old, page=page)


@project_page(post=Can.MAINTAIN)
def undo_merge(request: ProjectRequest, pk: int) -> HttpResponseBase:
    undo_series_merge(get_object_or_404(_with_merged(request), pk=pk))
    return redirect_done(request, "The series has its own history again.", "series", pk)


def _with_merged(request: ProjectRequest) -> QuerySet[Series]:
    series = Series.objects.filter(track__project=request.project).exclude(track__branch="")
    return series.select_related("track__project")


def _zoom(request: HttpRequest) -> Zoom:
    """An end that is no number is passed over, as one that names no run of the chart is."""
    ends = (request.GET.get(name, "") for name in ZOOM)
    return Zoom(*(int(end) if re.fullmatch("[0-9]{1,18}", end) else None for end in ends))


def _wants_adjusted(request: HttpRequest) -> bool:
    return query_params.choice(request, "values", ("measured", "adjusted")) == "adjusted"


def _tracked_equivalent(candidate: Series) -> Series | None:
    track = candidate.track
    tracks = track.project.tracks.filter(suite=track.suite, environment=track.environment)
    same = Series.objects.filter(key=candidate.key, unit=candidate.unit)
    return same.filter(track__in=tracks.exclude(branch="")).first()


def _overlays(request: ProjectRequest, main: Series) -> list[Series]:
    return find_overlays(main, query_params.numbers(request.GET, "overlay"))


def _moved(request: ProjectRequest, main: Series, overlays: list[Series]) -> HttpResponseBase:
    """The same view of the series that continue those in the address."""
    query = request.GET.copy()
    query.setlist("overlay", [str(each.pk) for each in overlays])
    return redirect(reverse("web:series", args=[request.project.slug, main.pk], query=query))
