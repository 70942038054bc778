"""A dashboard's panel as a PNG or an SVG."""

import io
import textwrap
import warnings
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from perfdb.charts.axes import axes_of
from perfdb.charts.history import COLOURS, FAINT, INK, LINE, cut, drawing_lock
from perfdb.charts.panel_svg import MAX_DOTS, SMALL_COLUMNS, place_flags
from perfdb.charts.panels import Figure, HeatMap, LineChart, SmallCharts
from perfdb.charts.thinning import thin
from perfdb.measure.display import format_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LINE_COLOURS = [LINE, "#c2660a", "#0b8585", "#9146c2", "#6a7a12", "#c23d7d"]
TONES = {"worse": COLOURS[True], "better": COLOURS[False], "neutral": FAINT}
MAX_COLUMNS = 1_000
GRID_COLUMNS = 4
PLAIN: dict[str, Any] = {"parse_math": False}


def draw_panel(panel: Figure, kind: Literal["png", "svg"]) -> bytes:
    # Imported here, as it adds half a second and 40 MB to every process that loads it.
    from matplotlib.figure import Figure as Canvas

    chart = panel.chart
    with drawing_lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas = Canvas(figsize=(8, _height(panel)), dpi=130, layout="constrained")
        axes = canvas.subplots()
        if isinstance(chart, LineChart):
            _lines(axes, chart)
        elif isinstance(chart, HeatMap):
            _heat_map(axes, chart)
        else:
            axes.set_axis_off()
            if chart:
                _small_charts(axes, chart)
        canvas.suptitle(cut(panel.title, 85), x=0.008, ha="left", size=10.5, color=INK, **PLAIN)
        axes.set_title(cut(panel.subtitle, 110), loc="left", size=8.5, color=FAINT, pad=16, **PLAIN)
        notes = textwrap.fill(cut(" ".join(panel.notes), 400), 130)
        canvas.supxlabel(notes, x=0.008, ha="left", size=8, color=FAINT, **PLAIN)
        image = io.BytesIO()
        canvas.savefig(image, format=kind)
    return image.getvalue()


def _height(panel: Figure) -> float:
    """In inches."""
    if isinstance(panel.chart, LineChart):
        return 3.8 + 0.09 * len(panel.chart.lines)
    if isinstance(panel.chart, HeatMap):
        return 1.9 + 0.32 * len(panel.chart.rows)
    return 1.3 + 0.9 * -(-len(panel.chart.charts) // GRID_COLUMNS) if panel.chart else 1.5


def _lines(axes: "Axes", chart: LineChart) -> None:
    x, y = axes_of(chart)
    drawn = {}
    for line in chart.lines:
        shown = thin(line.ys, MAX_COLUMNS)
        (stroke,) = axes.plot(
            x.place(line.xs[shown]),
            y.place(line.ys[shown]),
            color=LINE_COLOURS[line.colour],
            linestyle=line.dash,
            alpha=0.3 if line.earlier else 1,
            marker="o" if len(shown) <= MAX_DOTS else "",
            lw=1.1,
            ms=3,
        )
        if line.label and not line.earlier:
            drawn[stroke] = cut(line.label, 60)
    for flag, at, label, row, leftwards in place_flags(chart.flags, x):
        axes.axvline(at, color="#b07a1a" if flag.kind == "system" else FAINT, lw=0.7, ls=":")
        side = "right" if leftwards else "left"
        axes.text(at, 0.95 if row else 1.01, cut(label, 20), ha=side, size=7.5, color=INK, **PLAIN)
    for axis, own in ((x, axes.xaxis), (y, axes.yaxis)):
        values = [value for value, _ in axis.ticks]
        own.set_ticks(axis.place(values), [cut(text, 20) for _, text in axis.ticks], **PLAIN)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set_xlabel(cut(chart.param, 40), size=8.5, color=FAINT, **PLAIN)
    axes.tick_params(colors=FAINT, labelsize=8, length=0)
    axes.grid(color="#e6e9f0", lw=0.8)
    axes.spines[:].set_visible(False)
    if drawn:
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (0, -0.15), "ncols": 2}
        # The labels are set afterwards, as a legend skips one that starts with an underscore.
        legend = axes.legend(list(drawn), ["-"] * len(drawn), frameon=False, fontsize=7.5, **place)
        for text, label in zip(legend.get_texts(), drawn.values(), strict=True):
            text.set(text=label, **PLAIN)


def _small_charts(axes: "Axes", grid: SmallCharts) -> None:
    """In one set of axes, where each has a square of size 1: 48 sets would take seconds."""
    for place, chart in enumerate(grid.charts):
        row, column = divmod(place, GRID_COLUMNS)
        line = chart.line
        shown = thin(line.ys, 2 * SMALL_COLUMNS)
        x, y = axes_of(LineChart([line], chart.unit))
        xs, ys = column + 0.9 * x.place(line.xs[shown]), row + 0.92 - 0.5 * y.place(line.ys[shown])
        axes.plot(xs, ys, color=LINE, lw=0.9, marker="o", ms=2.5, markevery=[-1])
        axes.text(column, row + 0.16, cut(line.label, 30), size=7.5, color=INK, **PLAIN)
        latest = cut(format_value(float(line.ys[-1]), chart.unit), 18)
        axes.text(column, row + 0.34, latest, size=7.5, color=FAINT, **PLAIN)
        tone = TONES[chart.shift.verdict]
        axes.text(column + 0.9, row + 0.34, chart.shift.text, ha="right", size=7.5, color=tone)
    axes.set(xlim=(0, GRID_COLUMNS), ylim=(-(-len(grid.charts) // GRID_COLUMNS), 0))


def _heat_map(axes: "Axes", chart: HeatMap) -> None:
    from matplotlib.colors import to_rgba

    colours = np.zeros((len(chart.rows), len(chart.columns), 4))
    for (x, y), cell in chart.cells.items():
        column, row = chart.columns.index(x), chart.rows.index(y)
        colours[row, column] = to_rgba(TONES[cell.shift.verdict], 0.07 + 0.13 * cell.shift.strength)
        axes.text(column, row, cell.shift.text, ha="center", va="center", size=7.5, color=INK)
    axes.imshow(colours, aspect="auto", interpolation="none")
    axes.set_xticks(range(len(chart.columns)), [cut(x, 12) for x in chart.columns], **PLAIN)
    axes.set_yticks(range(len(chart.rows)), [cut(y, 24) for y in chart.rows], **PLAIN)
    axes.set_xlabel(cut(chart.x, 40), size=8.5, color=FAINT, **PLAIN)
    axes.set_ylabel(cut(chart.y, 20), size=8.5, color=FAINT, **PLAIN)
    axes.tick_params(colors=FAINT, labelsize=8, length=0)
    axes.spines[:].set_visible(False)
