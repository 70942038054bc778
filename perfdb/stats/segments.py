"""Proposes where each row might change level. It errs towards too many cuts; `steps` judges."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from perfdb.stats import noise, rows
from perfdb.stats.noise import Density
from perfdb.stats.rows import Flags, Floats, Ints

# The running median follows any level that lasts longer than this; what is shorter is noise.
REACH = 5
LEVELS = 24
# A level that is left again within fewer points was a burst.
SHORTEST_EXCURSION = 4
PLATEAU_WIDTHS = 6
# The standard score at which a stretch of so many points earns a row a closer look.
SCREEN = {3: 3.7, 5: 3.7, 8: 3.7, 16: 4, 32: 4, 64: 4}
# In fewer points a step widens the spread that it is measured by, and hides itself.
SHORTEST_SCREENED = 48
RECENT = 12


@dataclass(frozen=True, slots=True)
class Segments:
    """The level stretches of all rows, in order. A row's first one starts at 0."""

    row: Ints
    start: Ints
    end: Ints
    points: Floats
    level: Floats
    # Each point's distance from its level, in the shape of the whole matrix.
    residuals: Floats

    @classmethod
    def between(cls, scaled: Floats, cuts: Flags) -> "Segments":
        row, start = np.nonzero(cuts)
        following = np.append(start[1:], 0)
        end = np.where(following > 0, following, rows.count(scaled)[row])
        points = rows.cut(scaled, row, start, end)
        level = rows.median(points)
        residuals = scaled - level[cuts.cumsum().reshape(cuts.shape) - 1]
        return cls(row, start, end, points, level, residuals)

    def jumps(self, after: Ints) -> Floats:
        """The rise at the start of some segments, going by three points on each side."""
        ends = self.end[after - 1] - self.start[after - 1]
        old = rows.cut(self.points, after - 1, np.maximum(ends - 3, 0), ends)
        return np.asarray(rows.median(self.points[after, :3]) - rows.median(old))


def restless(centred: Floats, widths: Floats) -> Flags:
    """Whether any stretch of a row strays from its median. Most rows do not, and stop here."""
    widths, sizes = np.maximum(widths, noise.LEAST_WIDTH), rows.count(centred)
    scores = (centred / widths[:, None]).clip(-3, 3)
    scores -= rows.mean(scores)[:, None]
    spread = np.sqrt(rows.mean(scores**2)).clip(0.8)
    sums = np.zeros((centred.shape[1] + 1, len(centred)), dtype=np.float32)
    np.cumsum(rows.zeroed(scores).T, axis=0, out=sums[1:])
    strays = sizes < SHORTEST_SCREENED
    for span, score in SCREEN.items():
        furthest = np.abs(sums[span:] - sums[:-span]).max(axis=0, initial=0)
        chance = spread * np.sqrt(span * np.maximum(1 - span / sizes, 0.5))
        strays |= (furthest > score * chance) & (span < sizes)
    # Clipping hides the size of a jump, so look for two neighbours far beyond most other points.
    far = rows.pick(np.sort(np.abs(centred)), sizes - 3 - sizes // 16)
    far = np.maximum(1.5 * far, 2.5 * widths)[:, None]
    for side in (centred > far, centred < -far):
        strays |= (side[:, 1:] & side[:, :-1]).any(axis=1)
    return strays


def propose(scaled: Floats) -> tuple[Flags, Density]:
    """Flags on the first point of each proposed segment, and the noise they were found in."""
    sizes = rows.count(scaled)
    smooth = rows.running_median(scaled, REACH)
    # The newest points are on trial, so they may not teach the noise that they are judged by.
    taught = np.maximum(sizes - REACH, np.minimum(sizes - 2, 2 * REACH))
    past = np.arange(scaled.shape[1]) < taught[:, None]
    residuals = scaled - smooth
    density = Density.learn(np.where(past & ~_plateaus(residuals), residuals, np.nan))
    cuts = _best_path(scaled, _levels(scaled, smooth), density)
    _cut_fresh_jumps(cuts, scaled, density)
    return cuts, density


def _plateaus(residuals: Floats) -> Flags:
    """Far-off levels too brief for the running median, in rows that are otherwise quiet.

    Learned as noise, a regression that was soon reverted would explain itself away.
    """
    sizes = rows.count(residuals)
    # From neighbours' differences, which a level of any length leaves alone.
    usual = np.maximum(1.05 * rows.median(np.abs(np.diff(residuals))), noise.LEAST_WIDTH)[:, None]
    found = np.zeros(residuals.shape, dtype=bool)
    beyond = np.arange(residuals.shape[1]) >= sizes[:, None]
    for side in (residuals > PLATEAU_WIDTHS * usual, residuals < -PLATEAU_WIDTHS * usual):
        # A stretch that reaches the newest point may yet go on.
        lasting = np.pad(side | beyond, ((0, 0), (0, SHORTEST_EXCURSION - 1)), constant_values=True)
        starts = sliding_window_view(lasting, SHORTEST_EXCURSION, axis=1).all(axis=2)
        starts = np.pad(starts, ((0, 0), (SHORTEST_EXCURSION - 1, 0)))
        found |= side & sliding_window_view(starts, SHORTEST_EXCURSION, axis=1).any(axis=2)
    once = found.sum(axis=1) <= np.minimum(2 * REACH, sizes // 2)
    return np.asarray(found & once[:, None])


def _levels(scaled: Floats, smooth: Floats) -> Floats:
    """Levels to try: quantiles of the running median, and those too new or brief for it."""
    sizes, row = rows.count(scaled), np.arange(len(scaled))
    ranks = np.rint(np.linspace(0, 1, LEVELS) * (sizes[:, None] - 1)).astype(int)
    newest = [rows.median(rows.cut(scaled, row, sizes - last, sizes)) for last in (2, 3, 5, 7)]
    brief = rows.median_of_five(scaled, 1)
    extremes = np.fmin.reduce(brief, axis=1), np.fmax.reduce(brief, axis=1)
    return np.column_stack([np.take_along_axis(np.sort(smooth), ranks, axis=1), *newest, *extremes])


def _best_path(scaled: Floats, levels: Floats, density: Density) -> Flags:
    """Viterbi's algorithm: the sequence of levels with the least surprise, at a price per cut."""
    sizes, row = rows.count(scaled), np.arange(len(scaled))
    price = (3 + np.log(sizes)).astype(np.float32)
    points = np.ascontiguousarray(rows.zeroed(scaled).T / density.widths, dtype=np.float32)
    levels = np.ascontiguousarray(levels.T / density.widths, dtype=np.float32)
    # costs[t, k, row] is the cost of the best path that is at level k at point t.
    costs = np.empty((len(points), *levels.shape), dtype=np.float32)
    for first in range(0, len(points), stride := max(20_000 // levels.size, 1)):
        part = slice(first, first + stride)
        costs[part] = density.lookup(row, points[part, None] - levels)
    lead = np.zeros_like(levels)
    for cost in costs:
        cost += np.minimum(lead, price)
        cost -= np.minimum.reduce(cost)
        lead = cost

    # Walk back a segment at a time: each began after its level was last more than a cut behind.
    cuts = np.zeros(scaled.shape, dtype=bool)
    times, ends = np.arange(1, len(points) + 1), sizes
    while len(row):
        level = costs[ends - 1, :, row].argmin(axis=1)
        behind = (costs[:, level, row] > price[row]).T & (times < ends[:, None])
        starts = (behind * times).max(axis=1)
        cuts[row, starts] = True
        row, ends = row[starts > 0], starts[starts > 0]
    return cuts


def _cut_fresh_jumps(cuts: Flags, scaled: Floats, density: Density) -> None:
    """Also cut where all the newest points have leapt away, even if they share no level yet."""
    sizes, row = rows.count(scaled), np.arange(len(scaled))
    first = np.maximum(sizes - RECENT, 0)
    recent = rows.cut(scaled, row, first, sizes)
    lowest = np.fmin.accumulate(recent[:, ::-1], axis=1)[:, ::-1]
    highest = np.fmax.accumulate(recent[:, ::-1], axis=1)[:, ::-1]
    leap = np.maximum(lowest[:, 1:-1] - recent[:, :-2], recent[:, :-2] - highest[:, 1:-1])
    leapt = (leap > 6 * density.widths[:, None]) & ~np.isnan(recent[:, 2:])
    found, offset = np.nonzero(leapt)
    cuts[found, first[found] + offset + 1] = True
