"""What a dashboard's panel shows, ready to be drawn on a page or as an image."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perfdb.measure.display import size_ratio

Floats = NDArray[np.float64]
COLOUR_COUNT = 6
DASHES = ("solid", "dashed", "dotted", "dashdot")


class Source(NamedTuple):
    """Where a point comes from."""

    series: int | None
    run: int
    commit: str
    time: float
    """In seconds since 1970."""


@dataclass
class Line:
    label: str
    xs: Floats
    ys: Floats
    sources: Sequence[Source]
    style: int = 0
    """Lines go through the colours, and then through them again with each kind of dash."""
    earlier: bool = False
    """It is what the line of the same style was at the baseline."""
    series: int | None = None

    @property
    def colour(self) -> int:
        return self.style % COLOUR_COUNT

    @property
    def dash(self) -> str:
        return DASHES[self.style // COLOUR_COUNT % len(DASHES)]


class Flag(NamedTuple):
    """A note, a tag or a change of system, at a time."""

    x: float
    kind: str
    text: str


@dataclass
class LineChart:
    lines: list[Line]
    unit: str
    relative: bool = False
    """Its values are ratios to a baseline."""
    param: str = ""
    """What `xs` are values of. Without one, they are seconds since 1970."""
    param_labels: dict[float, str] = field(default_factory=dict)
    log_x: bool = False
    log_y: bool = False
    flags: list[Flag] = field(default_factory=list)


class Shift(NamedTuple):
    change: float | None
    """As a fraction. None if there is nothing to compare."""
    verdict: str
    """`worse` or `better` where the detector found such a change, and else `neutral`."""

    @property
    def text(self) -> str:
        if self.change is None:
            return "–"
        if self.change >= 9:
            return f"×{1 + self.change:.3g}"
        return f"{self.change:+.1%}".replace("-", "−") if round(self.change, 3) else "0%"

    @property
    def strength(self) -> int:
        """How deep its colour is, from 0 to 3."""
        if self.verdict == "neutral" or self.change is None:
            return 0
        ratio = size_ratio(1, 1 + self.change)
        return 1 + (ratio >= 1.1) + (ratio >= 1.3)


@dataclass
class SmallChart:
    line: Line
    unit: str
    shift: Shift
    count: int
    """Of the series whose geometric mean it is."""
    benchmark: dict[str, str]
    """The query of its page, unless the line is one series."""


@dataclass
class SmallCharts:
    charts: list[SmallChart]


class HeatCell(NamedTuple):
    shift: Shift
    series_count: int
    series: int | None


@dataclass
class HeatMap:
    x: str
    y: str
    columns: list[str]
    rows: list[str]
    cells: dict[tuple[str, str], HeatCell]
    """By column and row."""


Chart = LineChart | SmallCharts | HeatMap


@dataclass
class Figure:
    title: str
    subtitle: str = ""
    chart: Chart | None = None
    notes: list[str] = field(default_factory=list)
    """What was left out, or else why there is no chart."""
