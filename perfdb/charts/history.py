"""A series' history as a PNG or an SVG."""

import io
import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from perfdb.measure.display import readable_unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK, FAINT, LINE = "#1c2330", "#66708a", "#3563c9"
COLOURS = {True: "#c0342b", False: "#17794b", None: FAINT}
MAX_DOTS = 200
MAX_LABELS = 8

# matplotlib's layout and text code is not thread-safe, even without pyplot.
drawing_lock = threading.Lock()


class Mark(NamedTuple):
    place: int
    """The first point after the change."""
    before: float
    after: float
    worse: bool | None
    text: str


@dataclass(frozen=True)
class HistoryChart:
    title: str
    subtitle: str
    unit: str
    better: str | None
    values: Sequence[float]
    spreads: Sequence[tuple[float, float]]
    labels: Sequence[str]
    marks: Sequence[Mark]
    caption: str = ""


def draw(chart: HistoryChart, kind: Literal["png", "svg"], *, log: bool = False) -> bytes:
    # Imported here, as it adds half a second and 40 MB to every process that loads it.
    from matplotlib.figure import Figure

    with drawing_lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(8, 3.4), dpi=130, layout="constrained")
        axes = figure.subplots()
        _plot(axes, chart, log)
        note = f"{chart.subtitle} · {chart.better} is better" if chart.better else chart.subtitle
        axes.set_title(cut(note, 110), loc="left", size=8.5, color=FAINT, parse_math=False)
        figure.suptitle(
            cut(chart.title, 85), x=0.008, ha="left", size=10.5, color=INK, parse_math=False
        )
        axes.set_xlabel(chart.caption, loc="left", size=8, color=FAINT, parse_math=False)
        image = io.BytesIO()
        figure.savefig(image, format=kind)
    return image.getvalue()


def _plot(axes: "Axes", chart: HistoryChart, log: bool) -> None:
    count = len(chart.values)
    typical = float(np.median(np.abs(chart.values))) if count else 1.0
    divisor, unit = readable_unit(typical, chart.unit)
    values = np.asarray(chart.values, dtype=float) / divisor
    axes.plot(values, color=LINE, lw=1.1, marker="o" if count <= MAX_DOTS else "", ms=3)
    if log and count and values.min() > 0:
        axes.set_yscale("log")
    else:
        axes.ticklabel_format(axis="y", useOffset=False)
    axes.margins(x=0.02, y=0.22)
    if 1 < count <= 10 * MAX_DOTS:
        low, high = np.asarray(chart.spreads, dtype=float).T / divisor
        limits = axes.get_ylim()
        axes.fill_between(range(count), low, high, color=LINE, alpha=0.14, lw=0)
        axes.set_ylim(limits)
    _mark_changes(axes, chart.marks, count, divisor)

    ticks = np.unique(np.linspace(0, count - 1, min(count, 6)).round().astype(int))
    axes.set_xticks(ticks, [cut(chart.labels[tick], 16) for tick in ticks], parse_math=False)
    axes.set_ylabel(cut(unit, 30), color=FAINT, size=9, parse_math=False)
    axes.tick_params(colors=FAINT, labelsize=8, length=0, which="both")
    axes.grid(axis="y", color="#e6e9f0", lw=0.8)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color("#c9cfdc")


def _mark_changes(axes: "Axes", marks: Sequence[Mark], count: int, divisor: float) -> None:
    if not marks:
        return
    edges = np.array([0.5, *(mark.place for mark in marks), count - 0.5]) - 0.5
    levels = np.array([marks[0].before, *(mark.after for mark in marks)]) / divisor
    axes.hlines(levels, edges[:-1], edges[1:], color=INK, lw=1, alpha=0.55)
    top = axes.get_xaxis_transform()
    colours = [COLOURS[mark.worse] for mark in marks]
    axes.vlines(edges[1:-1], 0, 1, transform=top, colors=colours, lw=1, linestyles="--")
    for row, mark in enumerate(marks[-MAX_LABELS:]):
        late = mark.place > 0.8 * count
        words = {True: " worse", False: " better", None: ""}[mark.worse]
        axes.annotate(
            f"{cut(mark.text, 20)}{words}",
            (mark.place - 0.5, 0.98 - 0.07 * (row % 2)),
            xycoords=top,
            xytext=(-4 if late else 4, 0),
            textcoords="offset points",
            ha="right" if late else "left",
            va="top",
            size=8.5,
            weight="bold",
            color=COLOURS[mark.worse],
            parse_math=False,
        )


def cut(text: str, length: int) -> str:
    # Control characters are not allowed in XML, and a newline would upset the layout.
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return printable if len(printable) <= length else printable[: length - 1] + "…"
