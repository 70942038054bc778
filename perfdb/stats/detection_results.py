"""What the detector says about a series."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class LevelChange:
    """A shift in level. All sizes are absolute, and finite."""

    # The first point after the change, and the range in which that point plausibly lies.
    # For a drift the range is the ramp, and `index` its middle.
    index: int
    earliest: int
    latest: int
    before: float
    after: float
    # A 95% interval of `after - before`.
    low: float
    high: float
    kind: Literal["step", "drift"]
    reason: str


@dataclass(frozen=True, slots=True)
class Analysis:
    """A series' changes in both directions, oldest first, and its present state."""

    changes: list[LevelChange]
    level: float
    # The standard deviation between runs, spikes aside.
    noise: float
    # The smallest lasting step that would be found; None with too few points.
    detectable: float | None
    # The levels of a series that flips between several, lowest first.
    modes: tuple[float, ...]
    note: str
