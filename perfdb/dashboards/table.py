"""A figure's data as one flat table, with values in base units."""

from collections.abc import Iterator
from datetime import UTC, datetime

from perfdb.charts.panels import Chart, HeatMap, Line, LineChart

Row = tuple[object, ...]
POINT_HEADINGS = ("label", "series", "run", "commit", "time", "value", "unit")


def chart_table(chart: Chart | None) -> tuple[tuple[str, ...], Iterator[Row]]:
    """Its headings and its rows."""
    if chart is None:
        return POINT_HEADINGS, iter(())
    if isinstance(chart, HeatMap):
        headings = ("x_param", "x", "y_param", "y", "series_count", "change", "verdict")
        cells = chart.cells.items()
        return headings, ((chart.x, x, chart.y, y, c.series_count, *c.shift) for (x, y), c in cells)
    if not isinstance(chart, LineChart):
        return POINT_HEADINGS, (row for c in chart.charts for row in _points(c.line, c.unit))
    unit = "ratio" if chart.relative else chart.unit
    if not chart.param:
        return POINT_HEADINGS, (row for line in chart.lines for row in _points(line, unit))
    return (*POINT_HEADINGS, "x_param", "x", "baseline"), (
        (*row, chart.param, x, line.earlier)
        for line in chart.lines
        for row, x in zip(_points(line, unit), line.xs.tolist(), strict=True)
    )


def _points(line: Line, unit: str) -> Iterator[Row]:
    for source, value in zip(line.sources, line.ys.tolist(), strict=True):
        time = datetime.fromtimestamp(source.time, UTC)
        yield line.label, source.series, source.run, source.commit, time, value, unit
