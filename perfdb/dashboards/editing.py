"""Saves dashboards. Each change is made to what is stored now, so two people can edit at once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec.structs import replace

from perfdb.alerts.report_periods import end_position
from perfdb.dashboards.models import Dashboard
from perfdb.dashboards.panels import MAX_PANELS, Panel
from perfdb.measure.errors import Conflict, InvalidInput
from perfdb.projects.locks import locked
from perfdb.projects.models import Project

MAX_DASHBOARDS = 200


def create_dashboard(project: Project, panels: Sequence[Panel] = (), **fields: Any) -> Dashboard:
    with locked(project.pk):
        if project.dashboards.count() >= MAX_DASHBOARDS:
            raise InvalidInput(f"a project has at most {MAX_DASHBOARDS} dashboards", "title")
        dashboard = Dashboard(project=project, **fields)
        _check_all(project, panels)
        _save(dashboard, panels)
    return dashboard


def change_dashboard(
    dashboard: Dashboard, panels: Sequence[Panel] | None = None, **fields: Any
) -> Dashboard:
    """Given panels replace the others. One that has the id of a present panel keeps it."""
    with _editing(dashboard) as current:
        for name, value in fields.items():
            setattr(dashboard, name, value)
        if panels is not None:
            _check_all(dashboard.project, panels)
            current[:] = panels
    return dashboard


def put_panel(dashboard: Dashboard, panel: Panel) -> Panel:
    """In place of the one with its id, or at the end if it has none."""
    check_panel(dashboard.project, panel)
    with _editing(dashboard) as panels:
        place = _place(panels, panel.id) if panel.id else len(panels)
        panels[place : place + 1] = [panel]
    return dashboard.panel_list[place]


def move_panel(dashboard: Dashboard, panel_id: int, step: int) -> None:
    with _editing(dashboard) as panels:
        place = _place(panels, panel_id)
        panels.insert(max(place + step, 0), panels.pop(place))


def remove_panel(dashboard: Dashboard, panel_id: int) -> None:
    with _editing(dashboard) as panels:
        del panels[_place(panels, panel_id)]


def check_panel(project: Project, panel: Panel, prefix: str = "") -> None:
    """A search may find nothing yet, as a dashboard can be made before its benchmarks."""
    if any("=" not in param for param in panel.params):
        raise InvalidInput("write each like dtype=float32", f"{prefix}params")
    if panel.heat_map and panel.x and panel.x == panel.y:
        raise InvalidInput("a heat map needs two different params", f"{prefix}y")
    if panel.baseline:
        end_position(project, panel.baseline, f"{prefix}baseline")


def _check_all(project: Project, panels: Sequence[Panel]) -> None:
    for place, panel in enumerate(panels):
        check_panel(project, panel, f"panels[{place}].")


@contextmanager
def _editing(dashboard: Dashboard) -> Iterator[list[Panel]]:
    with locked(dashboard.project_id):
        try:
            dashboard.refresh_from_db()
        except Dashboard.DoesNotExist:
            raise Conflict("it has been deleted", "dashboard") from None
        panels = dashboard.panel_list
        yield panels
        _save(dashboard, panels)


def _place(panels: Sequence[Panel], panel_id: int) -> int:
    for place, panel in enumerate(panels):
        if panel.id == panel_id:
            return place
    raise Conflict("it has been removed", "panel")


def _save(dashboard: Dashboard, panels: Sequence[Panel]) -> None:
    if len(panels) > MAX_PANELS:
        raise InvalidInput(f"a dashboard has at most {MAX_PANELS} panels", "panels")
    unclaimed, numbered = {panel.id for panel in dashboard.panel_list}, []
    for panel in panels:
        if panel.id in unclaimed:
            unclaimed.remove(panel.id)
            numbered.append(panel)
        else:
            dashboard.last_panel += 1
            numbered.append(replace(panel, id=dashboard.last_panel))
    dashboard.panels = msgspec.to_builtins(numbered)
    if dashboard.front_page:
        Dashboard.objects.filter(project=dashboard.project_id).update(front_page=False)
    dashboard.save()
