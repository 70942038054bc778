"""A panel on a page, and its data and images."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple
from urllib.parse import urlencode

import msgspec
from django.http import HttpResponse, HttpResponseBase
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.safestring import mark_safe

from perfdb.charts import panel_svg
from perfdb.charts.panel_images import draw_panel
from perfdb.charts.panels import Chart, Figure, HeatMap, LineChart, SmallCharts
from perfdb.dashboards.figures import read_figures
from perfdb.dashboards.models import Dashboard
from perfdb.dashboards.panels import Panel, View
from perfdb.dashboards.table import chart_table
from perfdb.projects.access import Can
from perfdb.results.public_fields import PublicFilter
from perfdb.web import downloads, query_params
from perfdb.web.dashboard_forms import ANY_ENVIRONMENT, RANGES, environments, panel_query
from perfdb.web.project_pages import ProjectRequest

IMAGE_TYPES = {"png": "image/png", "svg": "image/svg+xml"}
FORMATS = ("", *downloads.TYPES, *IMAGE_TYPES, "points")
# A panel with more small charts or columns than this takes the page's whole width.
MAX_NARROW = 8


class Card(NamedTuple):
    figure: Figure
    html: str


def panel_cards(
    request: ProjectRequest,
    panels: Sequence[Panel],
    view: View,
    dashboard: Dashboard | None = None,
    *,
    controls: bool = True,
) -> list[Card]:
    """Without `controls`, they have neither notes and tags nor anything that changes them."""
    figures = read_figures(PublicFilter(request.access), panels, view, flags=controls)
    slug, editable = request.project.slug, controls and request.access.can(Can.MAINTAIN)
    pages = {name: reverse(f"web:{name}", args=[slug]) for name in ("overview", "chart", "panel")}
    cards = []
    for panel, figure, whole in zip(panels, figures, _whole_widths(figures), strict=True):
        context = _chart_context(figure, pages["overview"])
        context |= {"figure": figure, "panel": panel, "whole_width": whole}
        own = panel_query(panel)
        if dashboard:
            # By id, as the search was typed, and may hold what the public should not see.
            page = reverse("web:dashboard", args=[slug, dashboard.pk])
            query = urlencode({"panel": panel.id} | _view_query(view, dashboard.view))
        else:
            if view.environment and not panel.environment:
                own["environment"] = view.environment
            page, dates = pages["chart"], _view_query(view._replace(environment=""), View())
            query = "&".join(filter(None, (own.urlencode(), urlencode(dates))))
        context["address"] = f"{page}?{query}"
        if editable:
            context["edit"] = context["copy"] = f"{pages['panel']}?{own.urlencode()}"
        if editable and dashboard:
            context["edit"] = f"{context['copy']}&dashboard={dashboard.pk}&panel={panel.id}"
            context["arrange"] = f"{page}arrange/"
            context["back"] = f"{page}?{urlencode(_view_query(view, dashboard.view))}".rstrip("?")
        cards.append(Card(figure, render_to_string("web/parts/panel.html", context, request)))
    return cards


def view_context(request: ProjectRequest, view: View) -> dict[str, Any]:
    """For `parts/view.html`."""
    dated = view.since or view.until
    kept = [(name, value) for name, values in request.GET.lists() for value in values]
    return {
        "ranges": RANGES,
        "range": "" if dated else str(view.days or "all"),
        "since": view.since and view.since.isoformat(),
        "until": view.until and view.until.isoformat(),
        "environment": view.environment,
        "environments": environments(request.project),
        "kept": [pair for pair in kept if pair[0] != "page"],
    }


def panel_file(request: ProjectRequest, panel: Panel, view: View) -> HttpResponseBase | None:
    """What the address's `format` asks for, or None if it wants the page."""
    if not (kind := query_params.choice(request, "format", FORMATS)):
        return None
    (figure,) = read_figures(PublicFilter(request.access), [panel], view)
    if kind == "points":
        return HttpResponse(_points(figure, request.project.slug), "application/json")
    if kind in IMAGE_TYPES:
        response = HttpResponse(
            draw_panel(figure, "png" if kind == "png" else "svg"), IMAGE_TYPES[kind]
        )
        response["Content-Security-Policy"] = "default-src 'none'; style-src 'unsafe-inline'"
        return response
    headings, rows = chart_table(figure.chart)
    columns = {heading: itemgetter(heading) for heading in headings}
    records = (dict(zip(headings, row, strict=True)) for row in rows)
    return downloads.download(request, panel.kind, records, columns)


def _view_query(view: View, default: View) -> dict[str, object]:
    query: dict[str, object] = {}
    if view.environment != default.environment:
        query["environment"] = view.environment or ANY_ENVIRONMENT
    if view.days != default.days or (view.days and view.until):
        query["days"] = view.days or "all"
    return query | {name: day for name in ("since", "until") if (day := getattr(view, name))}


def _whole_widths(figures: Sequence[Figure]) -> list[bool]:
    """Panels go in pairs, but for a large one, and one that would have a gap beside it."""

    def is_large(chart: Chart | None) -> bool:
        if isinstance(chart, SmallCharts):
            return len(chart.charts) > MAX_NARROW
        return isinstance(chart, HeatMap) and len(chart.columns) > MAX_NARROW

    widths: list[bool] = []
    for large, group in groupby(is_large(figure.chart) for figure in figures):
        count = len(list(group))
        widths += [large] * (count - 1) + [large or count % 2 == 1]
    return widths


def _chart_context(figure: Figure, root: str) -> dict[str, Any]:
    def series_url(pk: int | None) -> str:
        return f"{root}series/{pk}/" if pk else ""

    chart = figure.chart
    if isinstance(chart, LineChart):
        labelled = [line for line in chart.lines if line.label and not line.earlier]
        return {
            "drawing": mark_safe(panel_svg.line_chart(chart)),
            "keys": [(panel_svg.style_of(e), e.label, series_url(e.series)) for e in labelled],
        }
    if isinstance(chart, SmallCharts):
        small = [
            (
                each,
                float(each.line.ys[-1]),
                mark_safe(panel_svg.small_chart(each.line)),
                series_url(each.line.series) or f"{root}benchmark/?{urlencode(each.benchmark)}",
            )
            for each in chart.charts
        ]
        return {"small": small}
    if isinstance(chart, HeatMap):
        found = ((y, [chart.cells.get((x, y)) for x in chart.columns]) for y in chart.rows)
        rows = [(y, [(c, c and series_url(c.series)) for c in cells]) for y, cells in found]
        return {"heat": rows}
    return {}


def _points(figure: Figure, slug: str) -> bytes:
    """For `panels.js`. A point leads to its series, or to its run if it is of several."""
    root = reverse("web:overview", args=[slug])
    points = panel_svg.hovers(figure.chart) if isinstance(figure.chart, LineChart) else []
    return msgspec.json.encode(
        [
            {
                "x": round(x, 4),
                "y": round(y, 4),
                "lines": lines,
                "url": at and root + (f"series/{at.series}/" if at.series else f"runs/{at.run}/"),
            }
            for x, y, lines, at in points
        ]
    )
