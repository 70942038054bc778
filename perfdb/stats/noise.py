"""A series' own noise: a sigma and, on each side, the chance and the size of a spike."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from perfdb.stats import rows
from perfdb.stats.rows import Floats, Ints

# No series is taken to be quieter than this (relative), or a constant would make any wobble huge.
MIN_SIGMA = 5e-4
# A point this many sigmas from its level is a spike. Normal noise gets there once in 370 runs.
SPIKE_SIGMAS = 3
# Estimates clip what is further out than this, so that spikes do not move them (Huber).
BULK_SIGMAS = 2
# Even between spikes, timings have slightly heavier tails than a normal distribution.
# `_student` is written for this number.
DOF = 15
# With fewer degrees of freedom, Student's t asks for hundreds of sigmas. Five runs give this many.
MIN_DOF = 4
# Any run may be a fluke of any size, however quiet its series has been.
FLUKE_RATE = 2e-4
# Machines wander by a percent or two over weeks, so a change of less than this must be
# DISTINCT_SIGMAS sigmas, as it can be in a count of instructions.
SIZE_FLOOR = 0.025
DISTINCT_SIGMAS = 5
# Nobody acts on a smaller change, however certain.
MIN_SIZE = 0.005
# A higher estimate is more often a missed change than noise.
MAX_CORRELATION = 0.8
# Intervals hold 95%, so this much lies beyond each end.
TAIL = 0.025
# Half of such an interval in standard errors, where the noise is normal.
CONFIDENCE = float(-special.ndtri(TAIL))
# Ratios are held to the exponential of this, which keeps every figure finite.
MAX_LOG = 230
# The median distance of normal noise from its level, in sigmas.
MEDIAN_DISTANCE = float(special.ndtri(0.75))


@dataclass(frozen=True, slots=True)
class Noise:
    """A row for each series. Sizes are on its `Scale`."""

    sigma: Floats
    # A column for spikes below the level, and one for those above.
    spike_rate: Floats
    spike_size: Floats
    # How far spikes have gone more than once.
    reach: Floats

    @classmethod
    def of(cls, residuals: Floats) -> "Noise":
        sigmas = np.maximum(sigma(residuals), MIN_SIGMA)
        ordered, points = np.sort(residuals), rows.count(residuals)
        limit = SPIKE_SIGMAS * sigmas[:, None]
        spikes = np.stack([residuals < -limit, residuals > limit], axis=1)
        counts = spikes.sum(axis=2)
        middles = np.column_stack([counts[:, 0] // 2, points - 1 - counts[:, 1] // 2])
        sizes = np.fmax(np.abs(np.take_along_axis(ordered, middles, axis=1)), limit)
        # What lasted for a few runs, and happened only once, was more likely a regression.
        bursts = counts - (spikes[..., 1:] & spikes[..., :-1]).sum(axis=2)
        counts[(bursts == 1) & (counts > 1)] = 0
        second = np.minimum(points - 1, 1)
        reach = np.take_along_axis(ordered, np.column_stack([second, points - 1 - second]), axis=1)
        rates = counts / np.maximum(points, 1)[:, None]
        return cls(sigmas, rates, sizes, np.abs(reach) * (counts > 0))

    def cost(self, row: Ints, distances: Floats) -> Floats:
        """Minus the log of how likely each distance from the level is, where none is 1."""
        distances = distances.astype(np.float32, copy=False)
        rates, sizes = self.spike_rate.astype(np.float32), self.spike_size.astype(np.float32)
        rate = np.where(distances > 0, rates[row, 1], rates[row, 0])
        size = np.where(distances > 0, sizes[row, 1], sizes[row, 0])
        scores = distances / self.sigma[row].astype(np.float32)
        # Among flukes, nearer still counts for a little, so that a noisier new level can be found.
        fluke = FLUKE_RATE / (1 + (scores / SPIKE_SIGMAS**2) ** 2)
        return np.asarray(-np.log(_student(scores) + rate * _student(distances / size) + fluke))


def _student(scores: Floats) -> Floats:
    """Student's density, scaled to a peak of 1. Inline, as SciPy's is ten times as slow."""
    base = DOF / (DOF + np.minimum(scores**2, 1e4))
    # To the power of (DOF + 1) / 2, which squaring reaches far sooner than a logarithm.
    return np.asarray(np.square(np.square(np.square(base))))


def sigma(residuals: Floats) -> Floats:
    """The standard deviation of the bulk of each row, which spikes do not inflate."""
    sizes, points = np.sort(np.abs(residuals)), rows.count(residuals)
    middle = (rows.pick(sizes, (points - 1) // 2) + rows.pick(sizes, points // 2)) / 2
    # Values that are mostly tied, or in tight modes, have a median distance of next to nothing.
    floor = rows.pick(sizes, (9 * points - 1) // 10) / DISTINCT_SIGMAS
    sigmas = np.maximum(middle / MEDIAN_DISTANCE, floor)
    # Huber's estimate: clipping at two sigmas leaves 92% of a normal variance.
    for _ in range(2):
        total = rows.total(np.minimum(sizes, BULK_SIGMAS * sigmas[:, None]) ** 2, points)
        sigmas = np.sqrt(total / np.maximum(points, 1) / 0.92).astype(sizes.dtype)
    return np.asarray(np.fmax(sigmas, floor))


def correlation(residuals: Floats, sigmas: Floats, fitted: Ints | int) -> Floats:
    """How much each point resembles the last, corrected for what `fitted` levels absorbed."""
    bulk = (residuals / np.maximum(sigmas, MIN_SIGMA)[:, None]).clip(-BULK_SIGMAS, BULK_SIGMAS)
    lagged = rows.total(bulk[:, 1:] * bulk[:, :-1]) / np.maximum(rows.total(bulk**2), 1e-9)
    # Kendall's correction.
    bias = (1 + 3 * lagged) * fitted / np.maximum(rows.count(residuals), 1)
    return np.clip(lagged + bias, 0, MAX_CORRELATION)


def inflation(correlations: Floats) -> Floats:
    """How many correlated points it takes to say as much as an independent one."""
    return np.asarray((1 + correlations) / (1 - correlations))


def min_size(sigmas: Floats) -> Floats:
    """The smallest change that is reported."""
    return np.asarray(np.clip(DISTINCT_SIGMAS * sigmas, MIN_SIZE, SIZE_FLOOR))
