"""The `history` panel: series over time."""

from collections import defaultdict
from collections.abc import Sequence

from perfdb.charts.panels import Line, LineChart
from perfdb.dashboards.histories import PageData
from perfdb.dashboards.labels import Labels
from perfdb.dashboards.lines import geomean_line, series_line, signs_of, value_at
from perfdb.dashboards.panels import Panel
from perfdb.results.series_search import SeriesInfo

MAX_LINES = 12
# An axis is logarithmic by itself when its largest value is this many times its smallest.
LOG_RATIO = 20


def history_chart(
    data: PageData, panel: Panel, series: Sequence[SeriesInfo], notes: list[str]
) -> LineChart | None:
    baseline = data.baselines.get(panel.baseline)
    if not panel.geomean and len(series) > MAX_LINES:
        notes.append(f"{MAX_LINES} of {len(series):,} series. Narrow the search, or use a grid.")
        # Evenly spread, as the first few would all have the same first param.
        series = [series[place * len(series) // MAX_LINES] for place in range(MAX_LINES)]
    drawn: list[tuple[Line, float]]
    if panel.geomean:
        drawn = _means(data, series, baseline, notes)
    else:
        labels = Labels(series)
        drawn = [
            (series_line(data, each, labels.of(each)), value_at(data.history(each), baseline))
            for each in series
        ]
    mixed = len({each.unit for each in series}) > 1 or (panel.geomean and -1 in signs_of(series))
    relative = panel.relative or bool(panel.baseline) or mixed
    if relative:
        origin = "the start of the range" if baseline is None else panel.baseline_label
        notes.append(f"Relative to {origin}.")
        if any(start <= 0 for _, start in drawn):
            notes.append("Series that were zero or less then are left out.")
        drawn = [(line, start) for line, start in drawn if start > 0]
        for line, start in drawn:
            line.ys = line.ys / start
    lines = [line for line, _ in drawn]
    for style, line in enumerate(lines):
        line.style = style
    unit = "" if relative else series[0].unit
    return LineChart(lines, unit, relative, log_y=wants_log(panel, lines, notes)) if lines else None


def wants_log(panel: Panel, lines: Sequence[Line], notes: list[str]) -> bool:
    low, high = min(line.ys.min() for line in lines), max(line.ys.max() for line in lines)
    if panel.scale == "log" and low <= 0:
        notes.append("A log scale cannot show zero or less, so this one is linear.")
    return bool(
        low > 0 and (panel.scale == "log" or (panel.scale == "auto" and high >= LOG_RATIO * low))
    )


def _means(
    data: PageData, series: Sequence[SeriesInfo], baseline: int | None, notes: list[str]
) -> list[tuple[Line, float]]:
    """One for each environment and branch."""
    groups = defaultdict(list)
    for each in series:
        groups[each.environment, each.branch].append(each)
    differing = [len(set(names)) > 1 for names in zip(*groups, strict=True)]
    means = []
    for where, own in sorted(groups.items())[:MAX_LINES]:
        label = " · ".join(name for name, differs in zip(where, differing, strict=True) if differs)
        if mean := geomean_line(data, own, label, baseline):
            means.append(mean)
    notes.append(f"Geometric mean of {len(series):,} series.")
    if not means:
        notes.append("None of them has a value above zero.")
    if len(groups) > MAX_LINES:
        notes.append(f"The first {MAX_LINES} of {len(groups)} environments and branches.")
    if -1 in signs_of(series):
        notes.append("Up is worse.")
    return means
