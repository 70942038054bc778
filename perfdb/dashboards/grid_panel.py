"""The `grid` panel: a small chart for each benchmark, or a heat map of change over two params."""

import math
from collections import defaultdict
from collections.abc import Sequence

from perfdb.charts.panels import HeatCell, HeatMap, Shift, SmallChart, SmallCharts
from perfdb.dashboards.histories import PageData
from perfdb.dashboards.labels import Labels
from perfdb.dashboards.lines import geomean_line, series_line, shift_of
from perfdb.dashboards.panels import Panel
from perfdb.results.series_search import SeriesInfo, by_benchmark, param_values

MAX_CHARTS = 48
MAX_COLUMNS = 16
MAX_ROWS = 40


def varying_params(series: Sequence[SeriesInfo]) -> list[str]:
    """The one with the most values is first."""
    values = param_values(series)
    return sorted((key for key in values if len(values[key]) > 1), key=lambda k: -len(values[k]))


def grid_chart(
    data: PageData, panel: Panel, series: Sequence[SeriesInfo], notes: list[str]
) -> SmallCharts | HeatMap | None:
    chart = (_heat_map if panel.heat_map else _small_charts)(data, panel, series, notes)
    if chart:
        parts = chart.cells.values() if isinstance(chart, HeatMap) else chart.charts
        known = data.baselines.get(panel.baseline) is not None
        since = f"Change since {panel.baseline_label if known else 'the start of the range'}."
        compared = any(part.shift.change is not None for part in parts)
        notes.insert(0, since if compared else "Change is shown once there is a later run.")
    return chart


def _small_charts(
    data: PageData, panel: Panel, series: Sequence[SeriesInfo], notes: list[str]
) -> SmallCharts:
    """A search that finds one benchmark gets a chart for each of its series."""
    labels, whole = Labels(series), len(by_benchmark(series)) > 1
    by_key = defaultdict(list)
    for each in series:
        by_key[(each.track, each.name, each.unit) if whole else (each.id,)].append(each)
    baseline = data.baselines.get(panel.baseline)
    groups = [(own, shift_of(data, own, baseline)) for own in by_key.values()]
    if len(groups) > MAX_CHARTS:
        notes.append(f"The {MAX_CHARTS} of {len(groups):,} that changed most.")
        groups = sorted(groups, key=lambda group: _rank(group[1]), reverse=True)[:MAX_CHARTS]
    charts = []
    for own, shift in groups:
        first = own[0]
        label = labels.of(first, params=not whole, version=not whole) or first.name
        if len(own) > 1 and (mean := geomean_line(data, own, label)):
            where = {"suite": first.suite, "name": first.name, "environment": first.environment}
            query = where | {"metric": first.metric}
            charts.append(SmallChart(mean[0], first.unit, shift, len(own), query))
        else:
            charts.append(SmallChart(series_line(data, first, label), first.unit, shift, 1, {}))
    if any(chart.count > 1 for chart in charts):
        notes.append("A benchmark of several series is drawn as their geometric mean.")
    return SmallCharts(charts)


def _rank(shift: Shift) -> tuple[bool, float]:
    change = shift.change or 0.0
    return shift.verdict != "neutral", abs(math.log1p(change)) if change > -1 else math.inf


def _param_beside(other: str, series: Sequence[SeriesInfo]) -> str:
    having = [each for each in series if not other or other in each.params]
    return next((key for key in varying_params(having) if key != other), "")


def _heat_map(
    data: PageData, panel: Panel, series: Sequence[SeriesInfo], notes: list[str]
) -> HeatMap | None:
    x = panel.x or _param_beside(panel.y, series)
    y = panel.y or _param_beside(x, series)
    groups = defaultdict(list)
    for each in series:
        if x in each.params and y in each.params:
            groups[each.params[x], each.params[y]].append(each)
    if not groups:
        notes.append("A heat map needs series that have two params.")
        return None
    if left_out := len(series) - sum(map(len, groups.values())):
        notes.append(f"{left_out:,} series that lack one of these params are left out.")
    values = param_values(each for own in groups.values() for each in own)
    columns, rows = values[x][:MAX_COLUMNS], values[y][:MAX_ROWS]
    if (columns, rows) != (values[x], values[y]):
        notes.append(f"At most {MAX_COLUMNS} columns and {MAX_ROWS} rows are shown.")
    baseline = data.baselines.get(panel.baseline)
    cells = {
        at: HeatCell(shift_of(data, own, baseline), len(own), own[0].id if len(own) == 1 else None)
        for at, own in groups.items()
        if at[0] in columns and at[1] in rows
    }
    if any(cell.series_count > 1 for cell in cells.values()):
        notes.append("A cell of several series is their geometric mean.")
    return HeatMap(x, y, columns, rows, cells)
