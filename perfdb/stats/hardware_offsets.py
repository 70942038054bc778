"""How much each series differs between the kinds of hardware that its runs name."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from perfdb.stats import noise, rows
from perfdb.stats.rows import Floats, Ints

# With fewer runs on some hardware, or fewer switches to and from it, a series' own offset cannot
# be told from a regression that came at the same time.
MIN_SWITCHES = 3
# Until then, hardware explains up to a factor of two: CPU models of one pool differ by less.
MAX_OFFSET = float(np.log(2))
# The runs on each side of a switch that are compared. More would reach into other changes.
SIDE = 32


@dataclass(frozen=True, slots=True)
class Hardware:
    # The usual one first. Empty if no run names its hardware.
    names: list[str]
    runs: Counter[str]
    # A row for each series, and a column for each name or else one of zeros.
    offsets: Floats

    @classmethod
    def fit(cls, scaled: Floats, named: Sequence[str], signs: Ints) -> "Hardware":
        counts = Counter(filter(None, named))
        recent = Counter([name for name in named if name][-SIDE:])
        names = sorted(counts, key=lambda name: (-recent[name], -counts[name]))
        found = cls(names, counts, np.zeros((len(scaled), len(names) or 1)))
        kinds = found.columns(named)
        for kind in range(1, len(names)):
            placed = np.where(kinds <= kind, scaled - found.offsets[:, kinds], np.nan)
            jumps = _jumps(placed, kinds == kind)
            own, enough = rows.median(jumps), rows.count(jumps) >= MIN_SWITCHES
            found.offsets[:, kind] = rows.zeroed(np.where(enough, own, explained(own, signs)))
        return found

    def columns(self, named: Sequence[str]) -> Ints:
        """Runs that name no hardware, or one that is not known, count as the usual one."""
        places = {name: place for place, name in enumerate(self.names)}
        return np.array([places.get(name, 0) for name in named], dtype=np.intp)


def explained(jumps: Floats, signs: Ints) -> Floats:
    """How much of each series' jump other hardware accounts for, going by the whole suite.

    That is anything from none to twice the suite's usual jump, give or take its scatter.
    """
    slowdowns = np.where(signs != 0, jumps * signs, np.nan)[None]
    usual = rows.zeroed(rows.median(slowdowns))
    scatter = noise.SPIKE_SIGMAS * noise.sigma(np.sort(slowdowns - usual))
    low, high = np.minimum(2 * usual, 0) - scatter, np.maximum(2 * usual, 0) + scatter
    return np.asarray((jumps * signs).clip(low, high).clip(-MAX_OFFSET, MAX_OFFSET) * signs)


def _jumps(scaled: Floats, on_it: np.ndarray) -> Floats:
    """At each switch to or from some hardware, how much higher the series is on it."""
    values, columns = rows.compact(scaled)
    kinds = on_it[columns]
    starts = np.ones(values.shape, dtype=bool)
    starts[:, 1:] = (kinds[:, 1:] != kinds[:, :-1]) & ~np.isnan(values[:, 1:])
    row, start = np.nonzero(starts)
    following = np.append(start[1:], 0)
    end = np.where(following > 0, following, rows.count(values)[row])
    jumps = np.full(values.shape, np.nan)
    if not len(after := np.flatnonzero(start)):
        return jumps
    row, at = row[after], start[after]
    steps = np.diff(values, append=np.nan)
    limits = noise.SPIKE_SIGMAS * np.maximum(noise.sigma(steps), noise.MIN_SIGMA)[row, None]
    new = rows.cut(values, row, at, np.minimum(end[after], at + SIDE))
    last = values.shape[1]
    old = rows.cut(values[:, ::-1], row, last - at, last - np.maximum(start[after - 1], at - SIDE))
    rise = _first_level(new, limits) - _first_level(old, limits)
    jumps[row, at] = np.where(kinds[row, at], rise, -rise)
    return jumps


def _first_level(points: Floats, limits: Floats) -> Floats:
    """The level that each row starts at, whatever steps follow."""
    first = rows.median(points[:, :3])
    near = rows.median(np.where(np.abs(points - first[:, None]) <= limits, points, np.nan))
    return np.where(np.isnan(near), first, near)
