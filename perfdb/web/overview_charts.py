"""The charts of a project's overview."""

from collections.abc import Sequence
from typing import Any

from perfdb.dashboards.models import Dashboard
from perfdb.dashboards.panels import Panel, View
from perfdb.results.public_fields import PublicFilter
from perfdb.results.trends import Trend
from perfdb.web.panel_cards import panel_cards
from perfdb.web.project_pages import ProjectRequest

MAX_CHARTS = 3


def overview_charts(
    request: ProjectRequest, dashboard: Dashboard | None, trends: Sequence[Trend]
) -> dict[str, Any]:
    """The first line charts of the dashboard. Without one, how the first suites scale, for as long
    as none has the second run that a trend needs."""
    if dashboard and trends:
        panels = [panel for panel in dashboard.panel_list if panel.kind != "grid"]
    elif all(len(trend.runs) < 2 for trend in trends):
        suites = dict.fromkeys(trend.track.suite for trend in trends)
        panels = [Panel("scaling", suite=suite) for suite in suites]
    else:
        panels = []
    if not panels:
        return {}
    view = dashboard.view if dashboard else View()
    cards = panel_cards(request, panels[:MAX_CHARTS], view, dashboard, controls=False)
    return {
        "cards": [card.html for card in cards if card.figure.chart],
        "dashboard_id": dashboard and dashboard.pk,
        "dashboard_title": dashboard
        and PublicFilter(request.access).apply(dashboard.title, "text"),
    }
