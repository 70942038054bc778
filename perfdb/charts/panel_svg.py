"""A panel's lines as inline SVG, which needs no script, and takes its colours from the page.

Places are percentages, so the drawing fits any width while its text keeps its size.
"""

from datetime import UTC, datetime
from html import escape
from typing import NamedTuple

import numpy as np

from perfdb.charts.axes import MIN_RANGE, Axis, axes_of, value_text
from perfdb.charts.panels import Flag, Floats, Line, LineChart, Source
from perfdb.charts.thinning import extremes
from perfdb.measure.display import short_commit

# A long line is thinned to two points a column. The lines of a chart share the first number.
MAX_COLUMNS = 750
MAX_LINE_COLUMNS = 200
SMALL_COLUMNS = 30
MAX_DOTS = 40
SIZE = 1_000
FLAG_SIGNS = {"note": "▼", "tag": "●", "system": "◆"}
FLAG_NAMES = {"note": "Note", "tag": "Tag", "system": "System changed"}
# Of a flag's label, as a share of a phone's chart.
LETTER_WIDTH = 0.024
STRETCHED = f'viewBox="0 0 {SIZE} {SIZE}" preserveAspectRatio="none"'


class Hover(NamedTuple):
    """What the page says of a point that the pointer is near."""

    x: float
    y: float
    lines: list[str]
    source: Source | None


class PlacedFlag(NamedTuple):
    flag: Flag
    at: float
    label: str = ""
    row: int = 0
    """Its label is above the chart, or just inside it."""
    leftwards: bool = False


def style_of(line: Line) -> str:
    """Its CSS classes."""
    return f"colour-{line.colour} {line.dash}{' earlier' * line.earlier}"


def line_chart(chart: LineChart) -> str:
    x, y = axes_of(chart)
    parts = []
    for value, text in y.ticks:
        at, zero = _percent(1 - y.place(value)), " zero" * (chart.relative and value == 1)
        parts.append(f'<line class="rule{zero}" x2="100%" y1="{at}" y2="{at}"/>')
        parts.append(f'<text class="y" x="-8" y="{at}" dy="4">{escape(text)}</text>')
    for number, (value, text) in enumerate(x.ticks):
        # A narrow chart hides every other date.
        at = _percent(x.place(value))
        spare = " spare" * (not chart.param and len(x.ticks) > 2 and number % 2)
        parts.append(f'<line class="rule" x1="{at}" x2="{at}" y2="100%"/>')
        parts.append(f'<text class="x{spare}" x="{at}" y="100%" dy="17">{escape(text)}</text>')
    if chart.param:
        name = escape(_cut(chart.param, 40))
        parts.append(f'<text class="x" x="50%" y="100%" dy="33">{name}</text>')
    parts += _flags(chart.flags, x)
    lines = (
        _shapes(style_of(line), x.place(line.xs[shown]), y.place(line.ys[shown]))
        for line in chart.lines
        for shown in [extremes(line.ys, _columns(chart))]
    )
    parts.append(f"<svg {STRETCHED}>{''.join(lines)}</svg>")
    return f'<svg class="axes" aria-hidden="true">{"".join(parts)}</svg>'


def small_chart(line: Line) -> str:
    shown = extremes(line.ys, SMALL_COLUMNS)
    xs, ys = line.xs[shown], line.ys[shown] / (np.abs(line.ys).max() or 1.0)
    width, height = xs[-1] - xs[0], max(float(np.ptp(ys)), MIN_RANGE)
    across = (xs - xs[0]) / width if width else np.linspace(0, 1, len(xs) + 2)[1:-1]
    up = 0.5 + (ys - (ys.min() + ys.max()) / 2) / height
    shapes = _shapes("colour-0", across, up, max_dots=1)
    return f'<svg class="small-line" {STRETCHED} aria-hidden="true">{shapes}</svg>'


def hovers(chart: LineChart) -> list[Hover]:
    """From the left and from the top, as shares of the drawing."""
    x, y = axes_of(chart)
    found = []
    for line in chart.lines:
        shown = extremes(line.ys, _columns(chart))
        places = zip(x.place(line.xs[shown]), y.place(line.ys[shown]), strict=True)
        for place, (across, up) in zip(shown.tolist(), places, strict=True):
            source, value = line.sources[place], value_text(chart, float(line.ys[place]))
            if chart.param:
                at = float(line.xs[place])
                value += f" at {chart.param}={chart.param_labels.get(at, at)}"
            time = f"{datetime.fromtimestamp(source.time, UTC):%Y-%m-%d %H:%M} UTC"
            where = " · ".join(filter(None, (short_commit(source.commit), time)))
            lines = [_cut(text, 120) for text in (value, line.label, where) if text]
            found.append(Hover(float(across), float(1 - up), lines, source))
    for flag, at, *_ in place_flags(chart.flags, x):
        lines = [FLAG_NAMES[flag.kind], *_cut(flag.text, 600).splitlines()]
        found.append(Hover(at, -0.03, lines, None))
    return found


def place_flags(flags: list[Flag], x: Axis) -> list[PlacedFlag]:
    """Those in the chart. Notes, and then the newest tags, get a label while there is room."""
    inside = [(flag, at) for flag in flags if 0 <= (at := float(x.place(flag.x))) <= 1]
    placed = []
    taken: list[list[tuple[float, float]]] = [[], []]
    for flag, at in sorted(inside, key=lambda pair: (pair[0].kind != "note", -pair[1])):
        label = "" if flag.kind == "system" else _cut(" ".join(flag.text.split()), 16)
        width = LETTER_WIDTH * (len(label) + 1)
        free = (
            (row, left)
            for row, spans in enumerate(taken)
            for left in (at, at - width)
            if label and 0 <= left <= 1.05 - width
            if all(left + width <= low or high <= left for low, high in spans)
        )
        if found := next(free, None):
            row, left = found
            taken[row].append((left, left + width))
            placed.append(PlacedFlag(flag, at, label, row, leftwards=left < at))
        else:
            placed.append(PlacedFlag(flag, at))
    return sorted(placed, key=lambda each: each.at)


def _flags(flags: list[Flag], x: Axis) -> list[str]:
    parts = []
    for flag, place, label, row, leftwards in place_flags(flags, x):
        at, side = _percent(place), 'class="leftwards" dx="-3"' if leftwards else 'dx="3"'
        parts.append(
            f'<g class="flag {flag.kind}"><title>{escape(flag.text)}</title>'
            f'<line x1="{at}" x2="{at}" y2="100%"/>'
            f'<text class="sign" x="{at}" y="-1">{FLAG_SIGNS[flag.kind]}</text>'
            f'<text {side} x="{at}" y="{11 if row else -11}">{escape(label)}</text></g>'
        )
    return parts


def _columns(chart: LineChart) -> int:
    return min(MAX_COLUMNS // len(chart.lines), MAX_LINE_COLUMNS)


def _shapes(style: str, across: Floats, up: Floats, max_dots: int = MAX_DOTS) -> str:
    xs, ys = (np.rint(SIZE * each).astype(int).tolist() for each in (across, 1 - up))
    points = [f"{x},{y}" for x, y in zip(xs, ys, strict=True)]
    # A line of no length with round caps stays a round dot however the chart is stretched.
    dotted = points if len(points) <= max_dots else points[-1:]
    dots = "".join(f"M{point}h0" for point in dotted)
    return f'<g class="{style}"><polyline points="{" ".join(points)}"/><path d="{dots}"/></g>'


def _percent(share: float | Floats) -> str:
    return f"{100 * float(share):.1f}%"


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
