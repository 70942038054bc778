"""What a series' noise is like: its width, its shape and its memory."""

from dataclasses import dataclass

import numpy as np

from perfdb.stats import rows
from perfdb.stats.rows import Floats, Ints

# No series is taken to be quieter than this (relative), or a constant would make any wobble huge.
LEAST_WIDTH = 5e-4
# A change counts from this relative size on, and from the lesser one if it is many widths too.
SIZE_FLOOR = 0.025
LEAST_SIZE = 0.005
DISTINCT_WIDTHS = 5

MOST_CORRELATION = 0.8

# The learned density is a histogram whose bins grow with the distance from the level.
BINS = 128
BIN_KNEE = 4
BLUR_BINS = 4
# Until a series has shown its own noise, it is assumed to be this many points of Student's t.
PRIOR_POINTS = 12
PRIOR_FREEDOM = 8
# One point can only be so surprising: any run may be a fluke.
MOST_SURPRISE = 9


@dataclass(frozen=True, slots=True)
class Scale:
    """Maps each row to a scale on which a difference is a relative size.

    That is the logarithm, as timing noise grows with the level. A row with zeros or negative
    values gets the inverse hyperbolic sine instead, which is linear below the row's `knee`.
    """

    knee: Floats

    @classmethod
    def of(cls, values: Floats) -> "Scale":
        knee = np.zeros(len(values))
        if (signed := (values <= 0).any(axis=1)).any():
            sizes = np.abs(values[signed])
            knee[signed] = np.nan_to_num(rows.median(np.where(sizes > 0, sizes, np.nan)), nan=1)
        return cls(knee)

    def apply(self, values: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            scaled = np.log(values)
            if (signed := self.knee > 0).any():
                ratios = values[signed] / self.knee[signed, None]
                scaled[signed] = np.arcsinh(ratios.clip(-rows.LARGEST, rows.LARGEST))
        return scaled

    def undo(self, row: int, level: float) -> float:
        knee = self.knee[row]
        with np.errstate(over="ignore"):
            value = knee * np.sinh(level) if knee else np.exp(level)
        return float(np.clip(value, -rows.LARGEST, rows.LARGEST))

    def unit(self, row: Ints, level: Floats) -> Floats:
        """The absolute size of one unit of the scale, at a level."""
        return np.hypot(level, self.knee[row])


def width(residuals: Floats) -> Floats:
    """The standard deviation of the bulk of each row, which spikes do not inflate."""
    sizes, points = np.sort(np.abs(residuals)), rows.count(residuals)
    middle = (rows.pick(sizes, (points - 1) // 2) + rows.pick(sizes, points // 2)) / 2
    # Values that are mostly tied, or in tight modes, have a median deviation of next to nothing.
    least = rows.pick(sizes, (9 * points - 1) // 10) / 5
    widths = np.maximum(1.4826 * middle, least)
    # Huber's estimate: clipping at two widths leaves 92% of a normal variance.
    for _ in range(2):
        widths = np.sqrt(rows.mean(np.minimum(sizes, 2 * widths[:, None]) ** 2) / 0.92)
    return np.asarray(np.maximum(widths, least))


def correlation(residuals: Floats, widths: Floats, fitted: Ints | int) -> Floats:
    """How much each point resembles the last, corrected for what `fitted` levels absorbed."""
    bulk = (residuals / np.maximum(widths, LEAST_WIDTH)[:, None]).clip(-2, 2)
    lagged = rows.total(bulk[:, 1:] * bulk[:, :-1]) / np.maximum(rows.total(bulk**2), 1e-9)
    bias = (1 + 3 * lagged) * fitted / rows.count(residuals)
    return np.clip(lagged + bias, 0, MOST_CORRELATION)


def inflation(correlations: Floats) -> Floats:
    """How many correlated points it takes to say as much as an independent one."""
    return np.asarray((1 + correlations) / (1 - correlations))


def least_size(widths: Floats) -> Floats:
    """Machines wander by a percent or two over weeks, so a smaller change must be unmistakable."""
    return np.asarray(np.clip(DISTINCT_WIDTHS * widths, LEAST_SIZE, SIZE_FLOOR))


def _bins(distances: Floats) -> Ints:
    squeezed = distances / (np.abs(distances) + BIN_KNEE)
    return np.asarray(((squeezed + 1) * (BINS / 2 - 1e-3)).astype(np.intp))


_SQUEEZED = (np.arange(BINS) + 0.5) * 2 / BINS - 1
_CENTRES = BIN_KNEE * _SQUEEZED / (1 - np.abs(_SQUEEZED))
_BIN_SIZES = BIN_KNEE / (1 - np.abs(_SQUEEZED)) ** 2 * 2 / BINS
_STUDENT = (1 + _CENTRES**2 / PRIOR_FREEDOM) ** (-(PRIOR_FREEDOM + 1) / 2)
_PRIOR = PRIOR_POINTS * _STUDENT / (_STUDENT * _BIN_SIZES).sum()
# Past the cap, nearer still counts for a little, so that a noisier new level can be found.
_CEILING = MOST_SURPRISE + 2 * np.log(np.maximum(np.abs(_CENTRES) / 10, 1))
# Whole numbers make the blurred counts exact, and so the same in any batch.
_BLUR = np.rint(1024 * np.exp(-0.5 * (np.arange(-16, 17) / BLUR_BINS) ** 2))


@dataclass(frozen=True, slots=True)
class Density:
    """Each row's noise distribution as learned from its residuals, with any skew, tail or mode."""

    widths: Floats
    surprises: Floats
    # The furthest that the noise has gone from the level, once-only flukes aside.
    reach: Floats

    @classmethod
    def learn(cls, residuals: Floats) -> "Density":
        # A running median follows the noise a little, so its residuals are a little narrow.
        widths = np.maximum(1.05 * width(residuals), LEAST_WIDTH)
        cells = _bins(rows.zeroed(residuals / widths[:, None]))
        cells += np.arange(len(residuals))[:, None] * BINS
        counts = np.bincount(cells[residuals == residuals], minlength=len(residuals) * BINS)
        padded = np.pad(counts.reshape(-1, BINS).astype(float), ((0, 0), (len(_BLUR) // 2,) * 2))
        # Not a matrix product: that wakes BLAS threads, which then spin on the other cores.
        windows = np.lib.stride_tricks.sliding_window_view(padded, len(_BLUR), axis=1)
        blurred = np.einsum("rbk,k->rb", windows, _BLUR) / _BLUR.sum()
        surprises = -np.log(blurred / _BIN_SIZES + _PRIOR)
        surprises = np.minimum(surprises - surprises.min(axis=1, keepdims=True), _CEILING)
        sizes = rows.count(residuals)
        reach = rows.pick(np.sort(np.abs(residuals)), sizes - 1 - (sizes >= 16) - sizes // 64)
        return cls(widths, surprises.astype(np.float32), reach)

    def lookup(self, row: Ints, distances: Floats) -> Floats:
        """Minus the log density, relative to its peak, at distances that are given in widths."""
        return self.surprises.take(_bins(distances) + row * BINS)

    def surprise(self, row: Ints, points: Floats, level: Floats) -> Floats:
        """The surprise at each point, if `level` were its level; zero for padding."""
        distances = rows.zeroed((points - level[:, None]) / self.widths[row, None])
        return np.asarray(
            self.lookup(row[:, None], distances.astype(np.float32)) * (points == points)
        )
