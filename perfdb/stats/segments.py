"""Proposes where each row might change level. It errs towards too many cuts; `steps` judges."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from perfdb.stats import noise, rows
from perfdb.stats.noise import Noise
from perfdb.stats.rows import Flags, Floats, Ints

# The running median follows any level that lasts longer than this; what is shorter is noise.
MEDIAN_REACH = 5
# A level that is left again within fewer points was a burst of spikes.
MIN_EXCURSION = 4
# How many levels are tried. More find no more steps, and cost time.
LEVELS = 24
# What a cut must gain in log likelihood to be proposed: about half of what it needs to be kept.
CUT_PENALTY = 8
# A row is searched if some stretch of it strays by this standard score. It only saves time.
SCREEN_SCORE = 3.7
# In fewer points a step widens the spread that the screen goes by, and hides itself.
MIN_SCREENED = 48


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


def may_have_changed(centred: Floats, sigmas: Floats) -> Flags:
    """Whether any stretch of a row strays from its median. Most rows do not, and stop here."""
    sizes = rows.count(centred)
    scores = centred / np.maximum(sigmas, noise.MIN_SIGMA)[:, None]
    bulk = scores.clip(-noise.SPIKE_SIGMAS, noise.SPIKE_SIGMAS)
    bulk -= rows.mean(bulk)[:, None]
    spread = np.sqrt(rows.mean(bulk**2))
    sums = np.zeros((centred.shape[1] + 1, len(centred)), dtype=np.float32)
    np.cumsum(rows.zeroed(bulk).T, axis=0, out=sums[1:])
    moved = sizes < MIN_SCREENED
    for span in MIN_EXCURSION * 2 ** np.arange(5):
        furthest = np.abs(sums[span:] - sums[:-span]).max(axis=0, initial=0)
        chance = spread * np.sqrt(span * np.maximum(1 - span / np.maximum(sizes, 1), 0.5))
        moved |= (furthest > SCREEN_SCORE * chance) & (span < sizes)
    # Clipping hides the size of a jump, so look for two spikes in a row as well.
    for side in (scores > noise.SPIKE_SIGMAS, scores < -noise.SPIKE_SIGMAS):
        moved |= (side[:, 1:] & side[:, :-1]).any(axis=1)
    return moved


def smoothed(scaled: Floats) -> Floats:
    """The running median. A shorter one, in a row so short that the usual one misses its step."""
    smooth = rows.running_median(scaled, MEDIAN_REACH)
    short = np.flatnonzero(rows.count(scaled) <= 4 * MEDIAN_REACH)
    if len(short):
        shorter = rows.running_median(scaled[short], MIN_EXCURSION // 2)
        missed, left = (rows.mean(np.abs(scaled[short] - s)) for s in (smooth[short], shorter))
        stepped = missed > noise.DISTINCT_SIGMAS * np.maximum(left, noise.MIN_SIGMA)
        smooth[short[stepped]] = shorter[stepped]
    return smooth


def usual_noise(scaled: Floats, smooth: Floats) -> Noise:
    """Around `smooth`, the running median."""
    sizes = rows.count(scaled)
    # Leave the newest points out of the noise estimate, since they are being tested.
    kept = np.maximum(sizes - MEDIAN_REACH, np.minimum(sizes - 2, 2 * MEDIAN_REACH))
    past = np.arange(scaled.shape[1]) < kept[:, None]
    residuals = scaled - smooth
    return Noise.of(np.where(past & ~_excursions(residuals), residuals, np.nan))


def join_jumps(scaled: Floats, smooth: Floats, usual: Noise) -> Floats:
    """Puts the two newest points at one level where both went far beyond any spike so far.

    Slower code may be noisier too, so they need not agree as closely as the old points did.
    """
    row, sizes = np.arange(len(scaled))[:, None], rows.count(scaled)
    newest = np.column_stack([sizes - 2, sizes - 1])
    distances = scaled[row, newest] - rows.pick(smooth, sizes - 3)[:, None]
    far = 4 * usual.spike_size
    jumped = (distances < -far[:, :1]).all(axis=1) | (distances > far[:, 1:]).all(axis=1)
    joined = scaled.copy()
    joined[row[jumped], newest[jumped]] = scaled[row, newest][jumped].mean(axis=1, keepdims=True)
    return joined


def propose(scaled: Floats, smooth: Floats, usual: Noise) -> Flags:
    """Flags on the first point of each proposed segment."""
    return _best_path(scaled, _levels(scaled, smooth), usual)


def _excursions(residuals: Floats) -> Flags:
    """Far-off levels that are too short for the running median, and too long for a burst.

    Counted as noise, a regression that was soon reverted would explain itself away.
    """
    # From neighbours' differences, which a level of any length leaves alone.
    usual = np.maximum(rows.median(np.abs(np.diff(residuals))), noise.MIN_SIGMA)
    limit, margin = 2 * noise.SPIKE_SIGMAS * usual[:, None], MIN_EXCURSION - 1
    found = np.zeros(residuals.shape, dtype=bool)
    for side in (residuals > limit, residuals < -limit):
        # A stretch that reaches the newest point may yet go on.
        lasting = np.pad(side | np.isnan(residuals), ((0, 0), (0, margin)), constant_values=True)
        starts = sliding_window_view(lasting, MIN_EXCURSION, axis=1).all(axis=2)
        starts = np.pad(starts, ((0, 0), (margin, 0)))
        found |= side & sliding_window_view(starts, MIN_EXCURSION, axis=1).any(axis=2)
    # More than two such stretches are how the series behaves.
    rare = found.sum(axis=1) <= np.minimum(2 * MEDIAN_REACH, rows.count(residuals) // 2)
    return np.asarray(found & rare[:, None])


def _levels(scaled: Floats, smooth: Floats) -> Floats:
    """Levels to try: quantiles of the running median, and those too new or short for it."""
    sizes, row = rows.count(scaled), np.arange(len(scaled))
    ranks = np.rint(np.linspace(0, 1, LEVELS) * (sizes[:, None] - 1)).astype(int)
    newest = [
        rows.median(rows.cut(scaled, row, sizes - last, sizes))
        for last in range(2, MEDIAN_REACH + 1)
    ]
    short = rows.running_median(scaled, MIN_EXCURSION // 2)
    extremes = np.fmin.reduce(short, axis=1), np.fmax.reduce(short, axis=1)
    return np.column_stack([np.take_along_axis(np.sort(smooth), ranks, axis=1), *newest, *extremes])


def _best_path(scaled: Floats, levels: Floats, usual: Noise) -> Flags:
    """Viterbi's algorithm: the likeliest sequence of levels, with a penalty for each cut."""
    sizes, row = rows.count(scaled), np.arange(len(scaled))
    points = np.ascontiguousarray(rows.zeroed(scaled).T, dtype=np.float32)
    levels = np.ascontiguousarray(levels.T, dtype=np.float32)
    # costs[t, k, row] is the cost of the best path that is at level k at point t.
    costs = np.empty((len(points), *levels.shape), dtype=np.float32)
    # In parts that fit the processor's cache.
    for first in range(0, len(points), stride := max(20_000 // levels.size, 1)):
        part = slice(first, first + stride)
        costs[part] = usual.cost(row, points[part, None] - levels)
    lead = np.zeros_like(levels)
    for cost in costs:
        cost += np.minimum(lead, CUT_PENALTY)
        cost -= np.minimum.reduce(cost)
        lead = cost

    # Walk back a segment at a time: each began after its level was last more than a cut behind.
    cuts = np.zeros(scaled.shape, dtype=bool)
    times, ends = np.arange(1, len(points) + 1), sizes
    while len(row):
        level = costs[ends - 1, :, row].argmin(axis=1)
        behind = (costs[:, level, row] > CUT_PENALTY).T & (times < ends[:, None])
        starts = (behind * times).max(axis=1)
        cuts[row, starts] = True
        row, ends = row[starts > 0], starts[starts > 0]
    return cuts
