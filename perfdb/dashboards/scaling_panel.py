"""The `scaling` panel: the latest values against a numeric param."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from perfdb.charts.panels import Line, LineChart, Source
from perfdb.dashboards.histories import PageData
from perfdb.dashboards.history_panel import wants_log
from perfdb.dashboards.labels import Labels
from perfdb.dashboards.lines import source_of
from perfdb.dashboards.panels import Panel
from perfdb.measure.display import param_number
from perfdb.results.annotations import ChartRun
from perfdb.results.series_search import SeriesInfo, param_values

MAX_LINES = 24
LOG_X_RATIO = 8


def numeric_params(series: Sequence[SeriesInfo]) -> list[str]:
    """Those that are at least two numbers. The one with the most values is first."""
    counts = {
        key: len({param_number(text) for text in values} - {None})
        for key, values in param_values(series).items()
    }
    return sorted((key for key in counts if counts[key] > 1), key=lambda key: -counts[key])


def scaling_chart(
    data: PageData, panel: Panel, series: Sequence[SeriesInfo], notes: list[str]
) -> LineChart | None:
    x = panel.x or next(iter(numeric_params(series)), "")
    placed = [each for each in series if param_number(each.params.get(x, "")) is not None]
    if not placed:
        notes.append("These series have no numeric param to draw them against.")
        return None
    unit = Counter(each.unit for each in placed).most_common(1)[0][0]
    placed = [each for each in placed if each.unit == unit]
    if left_out := len(series) - len(placed):
        notes.append(f"{left_out:,} series with another unit, or no such number, are left out.")
    labels, groups = Labels(placed, axes=[x]), defaultdict(list)
    for each in placed:
        groups[labels.of(each, version=False)].append(each)
    shown = set(sorted(groups, key=lambda label: -len(groups[label]))[:MAX_LINES])
    if len(groups) > MAX_LINES:
        notes.append(f"{MAX_LINES} of {len(groups):,} lines. Narrow the search to see the others.")

    baseline, lines, earlier = data.baselines.get(panel.baseline), [], []
    for style, label in enumerate(label for label in groups if label in shown):
        lines.append(_line(data, groups[label], x, None, label, style))
        if baseline is not None:
            earlier.append(_line(data, groups[label], x, baseline, label, style))
    earlier = [line for line in earlier if len(line.xs)]
    if baseline is not None:
        words = "Pale lines are from" if earlier else "Nothing was measured by"
        notes.append(f"{words} {panel.baseline_label}.")
    names = {param_number(each.params[x]) or 0.0: each.params[x] for each in placed}
    drawn = sorted({float(value) for line in lines for value in line.xs})
    wide = panel.scale == "log" or (panel.scale == "auto" and drawn[-1] >= LOG_X_RATIO * drawn[0])
    return LineChart(
        earlier + lines,
        unit,
        param=x,
        param_labels={value: names[value] for value in drawn},
        log_x=drawn[0] > 0 and wide,
        log_y=wants_log(panel, earlier + lines, notes),
    )


def _line(
    data: PageData, series: Sequence[SeriesInfo], x: str, until: int | None, label: str, style: int
) -> Line:
    """Of a benchmark's versions, the one that was measured last."""
    found: list[tuple[ChartRun, float, float, Source]] = []
    for each in series:
        history = data.history(each)
        if count := len(history.values) if until is None else history.count_until(until):
            run, value = history.run(count - 1), float(history.values[count - 1])
            found.append((run, param_number(each.params[x]) or 0.0, value, source_of(each.id, run)))
    points = {at: (value, source) for _, at, value, source in sorted(found)}
    xs = sorted(points)
    ys, sources = np.array([points[at][0] for at in xs]), [points[at][1] for at in xs]
    return Line(label, np.array(xs), ys, sources, style, earlier=until is not None)
