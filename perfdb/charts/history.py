"""A series' history as a PNG or an SVG."""

import io
import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from perfdb.measure.display import readable_unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK, FAINT, LINE = "#1c2330", "#66708a", "#3563c9"
COLOURS = {True: "#c0342b", False: "#17794b", None: FAINT}
LINES = (LINE, "#c2660a", "#0b8585", "#9146c2", "#6a7a12", "#c23d7d")
NOTE_STYLES = {"note": ("^", INK), "tag": ("s", FAINT), "system": ("D", "#865600")}
LETTERS_ACROSS = 120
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


class Note(NamedTuple):
    place: float
    kind: str
    """A key of `NOTE_STYLES`."""
    text: str


class Overlay(NamedTuple):
    name: str
    places: Sequence[int]
    values: Sequence[float]


@dataclass(frozen=True)
class HistoryChart:
    title: str
    subtitle: str
    unit: str
    better: str | None
    values: Sequence[float]
    spreads: Sequence[tuple[float, float]]
    labels: Sequence[Sequence[str]]
    """The lines of text for each place on the axis."""
    marks: Sequence[Mark]
    caption: str = ""
    places: Sequence[int] = ()
    """Of the values, where they do not fill the axis."""
    window: tuple[int, int] | None = None
    """The first and the last place to show."""
    overlays: Sequence[Overlay] = ()
    notes: Sequence[Note] = ()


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
    places = list(chart.places or range(count))
    first, last = chart.window or (0, len(chart.labels) - 1)
    lines = [Overlay("This series", places, chart.values), *chart.overlays]
    for line, colour, dashes in zip(lines, cycle(LINES), cycle(("-", "--", ":"))):
        dots = "o" if len(line.values) <= MAX_DOTS else ""
        values = np.asarray(line.values, dtype=float) / divisor
        axes.plot(line.places, values, color=colour, ls=dashes, lw=1.1, marker=dots, ms=3)
    if chart.overlays:
        _add_legend(axes, [line.name for line in lines])
    if log and count and all(value > 0 for line in lines for value in line.values):
        axes.set_yscale("log")
    else:
        axes.ticklabel_format(axis="y", useOffset=False)
    axes.margins(y=0.22)
    limits = axes.get_ylim()
    if 1 < count <= 10 * MAX_DOTS:
        low, high = np.asarray(chart.spreads, dtype=float).T / divisor
        axes.fill_between(places, low, high, color=LINE, alpha=0.14, lw=0)
    if chart.marks and places:
        _draw_levels(axes, chart.marks, places, divisor)
    _mark_changes(axes, [mark for mark in chart.marks if first < mark.place <= last], first, last)
    _mark_notes(axes, [n for n in chart.notes if first - 1 < n.place < last + 0.5], first, last)
    if chart.window or not chart.marks:
        axes.set_ylim(limits)
    pad = max(0.5, (last - first) * 0.02)
    axes.set_xlim(first - pad, max(first, last) + pad)

    ticks = np.unique(np.linspace(first, last, min(last - first + 1, 6)).round().astype(int))
    texts = ["\n".join(cut(line, 16) for line in chart.labels[tick]) for tick in ticks]
    axes.set_xticks(ticks, texts, parse_math=False)
    axes.set_ylabel(cut(unit, 30), color=FAINT, size=9, parse_math=False)
    axes.tick_params(colors=FAINT, labelsize=8, length=0, which="both")
    axes.grid(axis="y", color="#e6e9f0", lw=0.8)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color("#c9cfdc")


def _add_legend(axes: "Axes", names: Sequence[str]) -> None:
    # Named afterwards, as matplotlib leaves out a name that begins with an underscore.
    legend = axes.figure.legend(
        axes.lines, ["name"] * len(names), loc="outside lower left", ncols=3, frameon=False
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=cut(name, 38), size=8, color=FAINT, parse_math=False)


def _draw_levels(axes: "Axes", marks: Sequence[Mark], places: list[int], divisor: float) -> None:
    steps = [mark.place - 0.5 for mark in marks]
    edges = np.clip([places[0], *steps, places[-1]], places[0], places[-1])
    levels = np.array([marks[0].before, *(mark.after for mark in marks)]) / divisor
    axes.hlines(levels, edges[:-1], edges[1:], color=INK, lw=1, alpha=0.55)


def _mark_notes(axes: "Axes", notes: Sequence[Note], first: int, last: int) -> None:
    """Each has a symbol on the axis. Those that there is room for, people's first, are named."""
    bottom, span = axes.get_xaxis_transform(), last - first + 1
    for kind in sorted({note.kind for note in notes}, reverse=True):
        symbol, colour = NOTE_STYLES[kind]
        xs = [note.place for note in notes if note.kind == kind]
        axes.plot(xs, [0] * len(xs), symbol, color=colour, ms=4, transform=bottom, clip_on=False)
    rows: list[list[tuple[float, float]]] = [[], []]
    for note in sorted(notes, key=lambda note: (list(NOTE_STYLES).index(note.kind), -note.place)):
        text, late = cut(note.text.partition("\n")[0], 36), note.place > first + 0.7 * span
        width = (len(text) + 2) * span / LETTERS_ACROSS
        left = note.place - width * late
        free = (row for row in rows if all(b < left or a > left + width for a, b in row))
        if (row := next(free, None)) is None:
            continue
        row.append((left, left + width))
        colour = NOTE_STYLES[note.kind][1]
        axes.axvline(note.place, color=colour, lw=0.8, ls=":")
        axes.annotate(
            text,
            (note.place, 0.025 if row is rows[0] else 0.09),
            xycoords=bottom,
            xytext=(-3 if late else 3, 0),
            textcoords="offset points",
            ha="right" if late else "left",
            size=7.5,
            color=colour,
            parse_math=False,
        )


def _mark_changes(axes: "Axes", marks: Sequence[Mark], first: int, last: int) -> None:
    if not marks:
        return
    top = axes.get_xaxis_transform()
    colours = [COLOURS[mark.worse] for mark in marks]
    steps = [mark.place - 0.5 for mark in marks]
    axes.vlines(steps, 0, 1, transform=top, colors=colours, lw=1, linestyles="--")
    for row, mark in enumerate(marks[-MAX_LABELS:]):
        late = mark.place > first + 0.8 * (last - first)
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
