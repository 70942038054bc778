"""Recognises a gradual change, which segments alone would show as a staircase or not at all."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from perfdb.stats import noise, rows
from perfdb.stats.rows import Floats
from perfdb.stats.steps import MIN_POINTS, Fit

# The ends of a ramp are sought at this many places, and then between the best of them.
GRID = 14
# A ramp is only tried where the points within the segments lean its way by this score.
MIN_SLOPE_SCORE = 2.5
# In log likelihood: what a ramp must gain over one step, and what each further step must earn.
PENALTY = 5
# The ends of a ramp are chosen to fit, so it needs more than a step does: in standard errors where
# no step supports it, and in Cliff's delta.
MIN_SCORE = 7
MIN_DOMINANCE = 0.8


@dataclass(frozen=True, slots=True)
class Ramp:
    """A straight change that starts after point `start` and is complete at `end`."""

    row: int
    start: int
    end: int
    # On the row's scale; `error` is the standard error of the difference.
    before: float
    after: float
    error: float
    # The noise around the ramp.
    sigma: float
    correlation: float
    # The segments that it stands for, and whether they reach the end of the row.
    covers: range
    last: bool


def ramps(scaled: Floats, fit: Fit) -> list[Ramp]:
    segments = fit.segments
    slopes = _slope_scores(fit)
    found: list[Ramp] = []
    sizes = segments.end - segments.start
    # A ramp that no step supports has to show in one segment alone.
    rises = np.abs(slopes) * fit.local_sigmas * np.sqrt(12 / sizes)
    steep = (np.abs(slopes) > 2 * MIN_SLOPE_SCORE) & (rises > noise.min_size(fit.local_sigmas))
    stepped = np.bincount(segments.row)[segments.row] > 1
    rising = _step_directions(fit)
    for row in np.unique(
        segments.row[steep | stepped & (np.abs(slopes) > MIN_SLOPE_SCORE / 2)]
    ).tolist():
        first, end = np.searchsorted(segments.row, [row, row + 1]).tolist()
        directions = rising[first + 1 : end].tolist()
        covered: set[int] = set()
        at = first
        for direction, stairs in groupby(directions):
            covers = range(at, at + len(list(stairs)) + 1)
            at = covers[-1]
            slope = direction * slopes[covers.start : covers.stop].sum() / len(covers) ** 0.5
            if slope > MIN_SLOPE_SCORE and (ramp := _fit(scaled[row], fit, covers, direction)):
                found.append(ramp)
                covered.update(covers)
        for alone in range(first, end):
            if alone not in covered and steep[alone]:
                ramp = _fit(scaled[row], fit, range(alone, alone + 1), np.sign(slopes[alone]))
                found += [ramp] if ramp else []
    return found


def _step_directions(fit: Fit) -> Floats:
    """For each segment, 1 or -1 if the cut before it may be a stair of a ramp; else 0."""
    segments = fit.segments
    after = np.flatnonzero(segments.start)
    rises = segments.level[after] - segments.level[after - 1]
    jumps = np.zeros(len(segments.row) + 1)
    jumps[after] = segments.jumps(after)
    # In a steep ramp every cut is a jump, but none stands out from its neighbours.
    beside = np.maximum(jumps[after - 1] * np.sign(rises), jumps[after + 1] * np.sign(rises))
    beyond_noise = 2 * noise.SPIKE_SIGMAS * fit.sigmas[segments.row[after]]
    abrupt = np.max([beyond_noise, np.abs(rises) / 2, 2 * beside], 0)
    rising = np.zeros(len(segments.row))
    rising[after] = np.sign(rises) * (np.abs(jumps[after]) < abrupt)
    return rising


def _slope_scores(fit: Fit) -> Floats:
    """The standard score of the slope within each segment."""
    segments = fit.segments
    sizes = segments.end - segments.start
    sigmas = np.maximum(fit.local_sigmas, noise.MIN_SIGMA)
    bulk = ((segments.points - segments.level[:, None]) / sigmas[:, None]).clip(
        -noise.BULK_SIGMAS, noise.BULK_SIGMAS
    )
    times = np.arange(bulk.shape[1]) - (sizes[:, None] - 1) / 2
    return np.asarray(rows.total(bulk * times) / np.sqrt(np.maximum(sizes**3 - sizes, 1) / 12))


def _fit(scaled: Floats, fit: Fit, covers: range, direction: float) -> Ramp | None:
    """The best flat-slope-flat line through some segments, if it explains them better."""
    segments, own = fit.segments, slice(covers.start, covers.stop)
    row, first = int(segments.row[covers[0]]), int(segments.start[covers[0]])
    sizes = segments.end[own] - segments.start[own]
    size = int(sizes.sum())
    if size < 2 * MIN_POINTS:
        return None
    stairs = np.repeat(segments.level[own], sizes)
    limit = noise.SPIKE_SIGMAS * np.repeat(fit.local_sigmas[own], sizes)
    points = stairs + (scaled[first : first + size] - stairs).clip(-limit, limit)
    means = np.add.reduceat(points, segments.start[own] - first) / sizes
    misfits = np.add.reduceat((points - np.repeat(means, sizes)) ** 2, segments.start[own] - first)

    start, end, shape = _best_shape(points)
    centred = shape - shape.mean()
    spread = (centred**2).sum()
    rise = (centred * points).sum() / spread
    if end - start < MIN_POINTS or rise * direction <= 0:
        return None

    # The whole of the noise must have moved, not just the share of spikes or of another mode.
    quarter = (end - start) // 4
    early, late = points[: start + quarter], points[end - quarter :]
    if direction * np.sign(late[:, None] - early).mean() < MIN_DOMINANCE:
        return None

    residuals = (points - points.mean() - rise * centred)[None]
    misfit = (residuals**2).sum()
    sigma = np.sqrt([misfit / (size - 4)])
    # A noisy level must not pull the ramp across a quiet one that is plainly flat.
    allowed = 2 * misfits + 10 * np.maximum(sigma, noise.MIN_SIGMA) ** 2 * (sizes < 2 * MIN_POINTS)
    allowed += sizes * (rise / 20) ** 2
    if (np.add.reduceat(residuals[0] ** 2, segments.start[own] - first) > allowed).any():
        return None
    correlation = noise.correlation(residuals, sigma, 4)
    inflation = noise.inflation(correlation)[0]
    error = sigma[0] * np.sqrt(inflation / spread)
    floor = size * noise.MIN_SIGMA**2
    gain = size / 2 * np.log((misfits.sum() + floor) / (misfit + floor))
    if min(gain, gain / inflation) + PENALTY * max(len(covers) - 2, 0) < PENALTY:
        return None
    # With no step to support it, a ramp has to be large and certain by itself.
    if len(covers) == 1 and abs(rise) < max(MIN_SCORE * error, 2 * noise.min_size(sigma)[0]):
        return None
    before = float(points.mean() - rise * shape.mean())
    start, end = first + start, first + end
    last = covers.stop == len(segments.row) or segments.row[covers.stop] != row
    after, noisy = before + float(rise), (float(sigma[0]), float(correlation[0]))
    return Ramp(row, start, end, before, after, float(error), *noisy, covers, last)


def _best_shape(points: Floats) -> tuple[int, int, Floats]:
    """The start and end of the ramp from 0 to 1 that fits best: coarsely first, then finely."""
    times, last = np.arange(len(points)), len(points) - 1
    firsts = lasts = np.linspace(0, last, GRID).round().astype(int)
    around = np.linspace(-last / GRID, last / GRID, 7).round().astype(int)
    for _ in range(2):
        which_first, which_last = np.nonzero(firsts[:, None] < lasts)
        starts, ends = firsts[which_first], lasts[which_last]
        shapes = ((times - starts[:, None]) / (ends - starts)[:, None]).clip(0, 1)
        centred = shapes - shapes.mean(axis=1, keepdims=True)
        best = ((centred * points).sum(axis=1) ** 2 / (centred**2).sum(axis=1)).argmax()
        firsts, lasts = (starts[best] + around).clip(0, last), (ends[best] + around).clip(0, last)
    return int(starts[best]), int(ends[best]), shapes[best]
