"""Finding benchmarks, and one benchmark's page."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from django.db.models import F, OuterRef, Subquery
from django.db.models.functions import Abs, NullIf
from django.http import HttpResponseBase
from django.shortcuts import redirect
from msgspec.structs import replace

from perfdb.alerts.models import Alert, Change
from perfdb.dashboards.grid_panel import varying_params
from perfdb.dashboards.histories import MAX_SERIES
from perfdb.dashboards.history_panel import MAX_LINES
from perfdb.dashboards.panels import Panel, View
from perfdb.dashboards.scaling_panel import numeric_params
from perfdb.measure.errors import InvalidInput
from perfdb.projects.access import Can
from perfdb.projects.models import Project
from perfdb.results.history import search, tracked_series
from perfdb.results.models import BY_NAME, Series
from perfdb.results.series_search import (
    MAX_PARAMS,
    ordered_metrics,
    param_values,
    read_info,
    shared_params,
    with_params,
)
from perfdb.web import downloads, query_params
from perfdb.web.benchmark_rows import (
    LATEST_FIRST,
    SHIFTS,
    benchmark_rows,
    case_table,
    first_benchmarks,
)
from perfdb.web.dashboard_forms import panel_query, read_panel, read_view
from perfdb.web.panel_cards import panel_cards, view_context
from perfdb.web.project_pages import ProjectRequest, project_page, render_page

BY_TRACK = {name: f"track__{name}" for name in ("suite", "environment", "branch")}
SHOWN = {"": "Active", "regressed": "Regressed", "archived": "Archived"}
SORTS = {"name": "Name", "change": "Last change", "noise": "Noise"}
MAX_CHOICES = 40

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
        alerts = project.alerts.filter(state__in=Alert.UNRESOLVED, withdrawn=False)
        ongoing = Change.objects.filter(alert__in=alerts, is_regression=True, recovered=False)
        series = series.filter(pk__in=ongoing.values("series"))
    series = query_params.filter_by(request, series, **BY_TRACK)
    params = [param for param in request.GET.getlist("param") if param][:MAX_PARAMS]
    words = query_params.text(request, "q")
    series = search(with_params(series, params), words)
    # Few rows match a search, and scanning for them is quicker than walking the index of names.
    by_name = "sort_key" if words or params else BY_NAME
    series = series.order_by(*ORDERS[order], by_name, "pk")
    if downloads.requested_format(request):
        return downloads.download(request, "benchmarks", series, COLUMNS)

    page = query_params.open_ended_page(request, lambda count: first_benchmarks(series, count))
    rows = benchmark_rows(project, series, list(page), archived=shown == "archived")
    search_fields: dict[str, Any] = {
        name: query_params.text(request, name) for name in ("q", *BY_TRACK)
    }
    narrowing = [("environment", search_fields["environment"]), *(("param", p) for p in params)]
    return render_page(
        request,
        "benchmarks",
        page=page,
        rows=rows,
        choices=track_choices(project),
        params=params,
        shown=shown,
        showable=SHOWN,
        order=order,
        sorts=SORTS,
        narrowed="".join(f"&{urlencode([pair])}" for pair in narrowing if pair[1]),
        panel=panel_query(Panel("grid", params=tuple(params), **search_fields)).urlencode(),
    )


@project_page(Can.VIEW)
def benchmark(request: ProjectRequest) -> HttpResponseBase:
    """One benchmark, across its params, metrics and environments."""
    if not request.GET:
        return redirect("web:benchmarks", request.project.slug)
    suite, name = request.GET.get("suite", ""), request.GET.get("name", "")
    own = tracked_series(request.project).filter(track__suite=suite, name=name)
    active = read_info(own.filter(archived=False), MAX_SERIES)
    if not (whole := active or read_info(own, MAX_SERIES)):
        raise InvalidInput("the project has no benchmark of this name in this suite", "name")
    view, asked, fixed = read_view(request, View()), read_panel(request), shared_params(whole)
    narrowed = with_params(own, asked.params)
    if view.environment:
        narrowed = narrowed.filter(track__environment=view.environment)
    ids = set(narrowed.values_list("pk", flat=True))
    series, metrics = [each for each in whole if each.id in ids], ordered_metrics(whole)
    metric, x = asked.metric or metrics[0], query_params.text(request, "x")
    measured = [each for each in series if each.metric == metric]
    numeric = numeric_params(measured)
    x = x if x in numeric else next(iter(numeric), "")

    history = Panel("history", suite=suite, name=name, metric=metric, params=asked.params)
    compared = replace(history, baseline=asked.baseline)
    panels = [replace(compared, kind="scaling", x=x, title=f"{name} by {x}")] if x else []
    panels.append(replace(history, geomean=len(measured) > MAX_LINES, title=f"{name} over time"))
    if len(measured) > MAX_LINES:
        heat_map = len(varying_params(measured)) > 1
        panels.append(replace(compared, kind="grid", heat_map=heat_map, title=f"Change in {name}"))
    columns, cases = case_table(series, fixed) if series else ([], [])
    varying = {key: values for key, values in param_values(whole).items() if key not in fixed}
    return render_page(
        request,
        "benchmark",
        suite=suite,
        name=name,
        count=len(whole),
        archived=not active,
        fixed=list(fixed.items()),
        varying=[(key, values[:MAX_CHOICES]) for key, values in varying.items()],
        params=asked.params,
        metrics=metrics[:MAX_CHOICES],
        metric=metric,
        numeric=numeric,
        x=x,
        compares=len(panels) > 1,
        cards=[card.html for card in panel_cards(request, panels, view)] if active else [],
        columns=columns,
        page=query_params.paginate(request, cases),
        **view_context(request, view),
    )
