"""Finding series."""

from collections.abc import Callable
from typing import Any

from django.db.models import F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Abs, NullIf
from django.http import HttpResponseBase

from perfdb.alerts.models import Change
from perfdb.measure.errors import InvalidInput
from perfdb.projects.access import Can
from perfdb.projects.models import Project
from perfdb.results.history import search, tracked_series
from perfdb.results.models import BY_NAME, Series
from perfdb.web import downloads, query_params
from perfdb.web.project_pages import ProjectRequest, project_page, render_page

BY_TRACK = {name: f"track__{name}" for name in ("suite", "environment", "branch")}
SHOWN = {"": "Active", "regressed": "Regressed", "archived": "Archived"}
SHIFTS = Change.objects.filter(withdrawn=False, kind__in=Change.SHIFTS)
LATEST_FIRST = ("-run__position", "-run__started_at")

_sized = SHIFTS.annotate(size=Abs((F("after") - F("before")) / NullIf("before", 0.0)))
_last_size = _sized.filter(series=OuterRef("pk")).order_by(*LATEST_FIRST).values("size")[:1]
ORDERS: dict[str, list[Any]] = {
    "name": [],
    "change": [Subquery(_last_size).desc(nulls_last=True)],
    "noise": [(F("summary__noise") / NullIf(Abs("summary__level"), 0.0)).desc(nulls_last=True)],
}


def _summary_field(field: str) -> Callable[[Series], object]:
    return lambda series: getattr(series.summary, field) if hasattr(series, "summary") else None


SUMMARY_FIELDS = ("points", "latest", "latest_at", "level", "noise", "detectable")
COLUMNS: downloads.Columns = {
    **downloads.named_columns("id", "track.suite", "track.environment", "track.branch"),
    **downloads.named_columns("name", "params", "metric", "unit", "better"),
    **{field: _summary_field(field) for field in SUMMARY_FIELDS},
}


def track_choices(project: Project) -> dict[str, list[str]]:
    """The suites, environments and branches that a filter can offer."""
    tracks = list(project.tracks.values(*BY_TRACK))
    return {name: sorted({track[name] for track in tracks} - {""}) for name in BY_TRACK}


@project_page(Can.VIEW)
def benchmarks(request: ProjectRequest) -> HttpResponseBase:
    project = request.project
    shown = query_params.choice(request, "show", SHOWN)
    order = query_params.choice(request, "sort", ORDERS)
    series = tracked_series(project).filter(archived=shown == "archived")
    if shown == "regressed":
        ongoing = Change.objects.filter(alert__project=project, is_regression=True, recovered=False)
        series = series.filter(pk__in=ongoing.values("series"))
    series = query_params.filter_by(request, series, **BY_TRACK)
    params = [param for param in request.GET.getlist("param") if param][:20]
    words = query_params.text(request, "q")
    series = search(_with_params(series, params), words)
    # Few rows match a search, and scanning for them is quicker than walking the index of names.
    by_name = "sort_key" if words or params else BY_NAME
    series = series.order_by(*ORDERS[order], by_name, "pk")
    if downloads.requested_format(request):
        return downloads.download(request, "benchmarks", series, COLUMNS)

    # Sorting ids alone keeps the summaries of the other pages out of the sort.
    page = query_params.uncounted_page(request, series.values_list("pk", flat=True))
    ids = list(page)
    found = Series.objects.select_related("track", "summary").in_bulk(ids)
    shifts = SHIFTS.filter(series__in=ids).select_related("series").order_by(*LATEST_FIRST)
    last = {change.series_id: change for change in shifts.reverse()}
    return render_page(
        request,
        "benchmarks",
        page=page,
        rows=[(found[pk], last.get(pk)) for pk in ids],
        choices=track_choices(project),
        params=params,
        shown=shown,
        showable=SHOWN,
        order=order,
    )


def _with_params(series: QuerySet[Series], params: list[str]) -> QuerySet[Series]:
    for param in params:
        if "=" not in param:
            raise InvalidInput("write it like dtype=float32", "param")
        # Between its delimiters in the label, so that size=64 does not find size=640.
        spellings = (f"{a}{param.lower()}{b}" for a in ("[", ", ") for b in (",", "] "))
        series = series.filter(Q(*(Q(label__contains=s) for s in spellings), _connector=Q.OR))
    return series
