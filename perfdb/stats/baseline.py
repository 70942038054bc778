"""What a base branch's recent runs say about where an unchanged candidate should land."""

from dataclasses import dataclass

import numpy as np

from perfdb.stats import noise, rows
from perfdb.stats.rows import Flags, Floats, Ints

RECENT = 15
# A shorter history is taken to be level, unless it plainly holds a step.
LONG = 16
# A point is a spike if it lies this many standard deviations of the other points from its level.
SPIKE = 5
# Until the histories show otherwise, this many points are assumed to have held one spike.
PRIOR_POINTS = 1000
# Spikes that go the other way than the candidate count for this many widths, or as its reach.
CLIP = 2


@dataclass(frozen=True, slots=True)
class Baseline:
    """Per row. Levels are on the scale of `noise.Scale`, and distances are an `excess` on it."""

    # The level of the last runs, and its variance in units of one run's.
    level: Floats
    level_variance: Floats
    # The standard deviation between runs, with the spikes that recur but without the steps.
    width: Floats
    freedom: Floats
    # In the direction that the candidate went: how far the noise has gone more than once,
    # and the standard deviation if spikes the other way count for no more than that.
    reach: Floats
    facing_width: Floats
    # For all rows together: the share of points that are spikes.
    spike_rate: float

    @classmethod
    def of(cls, history: Floats, signs: Ints) -> "Baseline":
        residuals = np.sort(_residuals(history) * signs[:, None])
        points = rows.count(residuals)
        residuals = rows.zeroed(residuals)
        width, spiked = _width(residuals, points)
        reach = rows.pick(residuals, np.maximum(points - 2, 0))
        facing, _ = _width(np.maximum(residuals, -np.maximum(reach, CLIP * width)[:, None]), points)
        facing = np.where(points < LONG, width, facing)
        spike_rate = (np.count_nonzero(spiked) + 1) / (points.sum() + PRIOR_POINTS)
        freedom = np.maximum(points - 1.0, 0)
        return cls(*_level(history, width), width, freedom, reach, facing, float(spike_rate))


def _width(residuals: Floats, points: Ints) -> tuple[Floats, Flags]:
    """The standard deviation of the residuals, and whether the wildest of them is a spike."""
    # That point may be a one-off, which must not blind the gate for a hundred runs.
    squares = residuals**2
    row, at = np.arange(len(squares)), squares.argmax(axis=1)
    wildest, squares[row, at] = squares[row, at], 0
    rest = squares.sum(axis=1)
    usual = np.maximum(rest / np.maximum(points - 2, 1), noise.LEAST_WIDTH**2)
    spike = (SPIKE + 30 / np.maximum(points, 1)) ** 2 * usual
    variance = (rest + np.minimum(wildest, spike)) / np.maximum(points - 1, 1)
    return np.sqrt(variance), wildest > spike


def excess(differences: Floats) -> Floats:
    """Differences of logarithms as the share by which the larger value exceeds the smaller."""
    return np.copysign(np.expm1(np.minimum(np.abs(differences), 100)), differences)


def _level(history: Floats, width: Floats) -> tuple[Floats, Floats]:
    sizes, row = rows.count(history), np.arange(len(history))
    recent = rows.cut(history, row, np.maximum(sizes - RECENT, 0), sizes)
    # A median alone would hop between the modes of a series that has several.
    middle, limit = rows.median(recent), 2 * width[:, None]
    level = middle + rows.mean((recent - middle[:, None]).clip(-limit, limit))
    variance = 1.2 / np.clip(sizes, 1.2, RECENT)
    # After a step in the last few runs, the older ones say nothing of the present level.
    for last, widths in ((6, 1), (3, SPIKE)):
        newest = rows.cut(history, row, np.maximum(sizes - last, 0), sizes)
        away = np.maximum(newest.min(axis=1) - level, level - newest.max(axis=1))
        stepped = excess(away) > widths * np.maximum(width, noise.LEAST_WIDTH)
        level = np.where(stepped, rows.median(newest), level)
        variance = np.where(stepped, 1.5 / last, variance)
    return level, variance


def _residuals(history: Floats) -> Floats:
    """Each point's distance from a smooth line that follows steps, but no spike or burst."""
    # Single precision halves the time, and is ample once the level has been taken off.
    history = (history - history[:, :1]).astype(np.float32)
    near = rows.median_of_five(history, 1)
    wide = rows.median_of_five(near, 2)
    # The line follows the noise a little, which leaves normal residuals narrower by this factor.
    residuals = (history - np.where(wide == wide, wide, near)) / 0.96
    if (short := rows.count(history) < LONG).any():
        level = history[short] - rows.median(history[short])[:, None]
        stepped = rows.mean(level**2) > 25 * rows.mean(np.sort(residuals[short] ** 2))
        stepped &= rows.count(residuals[short]) >= 5
        residuals[short] = np.where(stepped[:, None], residuals[short], level)
    return excess(residuals.astype(np.float64))
