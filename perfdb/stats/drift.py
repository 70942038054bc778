"""Recognises a gradual change, which segments alone would show as a staircase or not at all."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from perfdb.stats import noise, rows
from perfdb.stats.rows import Floats
from perfdb.stats.steps import Fit

SHORTEST = 8
GRID = 20
# A ramp is only tried where the points within the segments lean its way by this score.
LEANING = 2.5
# In log likelihood: what a ramp must gain over one step, and what each further step must earn.
PRICE = 5
LEAST_SCORE = 7
LEAST_DOMINANCE = 0.8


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
    width: float
    # The segments that it stands for.
    covers: range


def ramps(scaled: Floats, fit: Fit) -> list[Ramp]:
    segments = fit.segments
    leanings = _leanings(fit)
    found: list[Ramp] = []
    sizes = segments.end - segments.start
    for row in np.unique(segments.row[(np.abs(leanings) > LEANING / 2) & (sizes > 3)]).tolist():
        first, end = np.searchsorted(segments.row, [row, row + 1]).tolist()
        directions = np.sign(np.diff(segments.level[first:end])).tolist()
        covered: set[int] = set()
        at = first
        for direction, stairs in groupby(directions):
            covers = range(at, at + len(list(stairs)) + 1)
            at = covers[-1]
            leaning = direction * leanings[covers.start : covers.stop].sum() / len(covers) ** 0.5
            if leaning > LEANING and (ramp := _fit(scaled[row], fit, covers, direction)):
                found.append(ramp)
                covered.update(covers)
        for alone in range(first, end):
            if alone not in covered and abs(leanings[alone]) > 2 * LEANING:
                ramp = _fit(scaled[row], fit, range(alone, alone + 1), np.sign(leanings[alone]))
                found += [ramp] if ramp else []
    return found


def _leanings(fit: Fit) -> Floats:
    """The standard score of the slope within each segment."""
    segments = fit.segments
    sizes = segments.end - segments.start
    widths = np.maximum(fit.local_widths, noise.LEAST_WIDTH)
    bulk = ((segments.points - segments.level[:, None]) / widths[:, None]).clip(-2, 2)
    times = np.arange(bulk.shape[1]) - (sizes[:, None] - 1) / 2
    return np.asarray(rows.total(bulk * times) / np.sqrt(np.maximum(sizes**3 - sizes, 1) / 12))


def _fit(scaled: Floats, fit: Fit, covers: range, direction: float) -> Ramp | None:
    """The best flat-slope-flat line through some segments, if it explains them better."""
    segments, own = fit.segments, slice(covers.start, covers.stop)
    row, first = int(segments.row[covers[0]]), int(segments.start[covers[0]])
    sizes = segments.end[own] - segments.start[own]
    size = int(sizes.sum())
    if size < 2 * SHORTEST:
        return None
    stairs = np.repeat(segments.level[own], sizes)
    limit = 3 * np.repeat(fit.local_widths[own], sizes)
    points = stairs + (scaled[first : first + size] - stairs).clip(-limit, limit)
    means = np.add.reduceat(points, segments.start[own] - first) / sizes
    stairs_misfit = ((points - np.repeat(means, sizes)) ** 2).sum()

    knots = np.linspace(0, size - 1, min(GRID, size)).round().astype(int)
    starts, ends = (knots[side] for side in np.triu_indices(len(knots), 1))
    shapes = ((np.arange(size) - starts[:, None]) / (ends - starts)[:, None]).clip(0, 1)
    heights = shapes.mean(axis=1)
    shapes -= heights[:, None]
    spreads, overlaps = (shapes**2).sum(axis=1), (shapes * points).sum(axis=1)
    best = (overlaps**2 / spreads).argmax()
    rise = overlaps[best] / spreads[best]
    if ends[best] - starts[best] < SHORTEST or rise * direction <= 0:
        return None

    # The whole of the noise must have moved, not just the share of spikes or of another mode.
    quarter = (ends[best] - starts[best]) // 4
    early, late = points[: starts[best] + quarter], points[ends[best] - quarter :]
    if direction * np.sign(late[:, None] - early).mean() < LEAST_DOMINANCE:
        return None

    residuals = (points - points.mean() - rise * shapes[best])[None]
    misfit = (residuals**2).sum()
    width = np.sqrt([misfit / (size - 4)])
    inflation = noise.inflation(noise.correlation(residuals, width, 4))[0]
    error = width[0] * np.sqrt(inflation / spreads[best])
    least = size * noise.LEAST_WIDTH**2
    gain = size / 2 * np.log((stairs_misfit + least) / (misfit + least))
    if min(gain, gain / inflation) + PRICE * max(len(covers) - 2, 0) < PRICE:
        return None
    # With no step to vouch for it, a ramp has to be large and certain by itself.
    if len(covers) == 1 and abs(rise) < max(LEAST_SCORE * error, 2 * noise.least_size(width)[0]):
        return None
    before = float(points.mean() - rise * heights[best])
    start, end = first + int(starts[best]), first + int(ends[best])
    return Ramp(row, start, end, before, before + float(rise), float(error), width[0], covers)
