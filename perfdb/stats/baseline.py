"""A history from which the host's part has been taken: each series' levels and its own noise."""

from dataclasses import dataclass

import numpy as np

from perfdb.stats import noise, rows, steps
from perfdb.stats.noise import Noise
from perfdb.stats.rows import Floats, Ints
from perfdb.stats.steps import MIN_POINTS, Fit

# A level is taken from this many runs. More would lag behind a wander that is too small to find.
LEVEL_RUNS = 10


@dataclass(frozen=True, slots=True)
class Level:
    """Each series' level near one of its points."""

    value: Floats
    # How many points it comes from, and which of the `Fit`'s segments they are in.
    points: Ints
    segment: Ints


@dataclass(frozen=True, slots=True)
class Baseline:
    # With each row's gaps closed, and the run that each value came from.
    values: Floats
    columns: Ints
    fit: Fit
    sigma: Floats
    dof: Floats
    # A column for downwards and one for upwards: how far spikes have gone more than once, and
    # how often they come.
    reach: Floats
    spike_rate: Floats

    @classmethod
    def of(cls, scaled: Floats, fitted: Ints | int = 0) -> "Baseline":
        """Every row needs a value, and has had `fitted` loadings taken from it."""
        values, columns = rows.compact(scaled)
        cuts = steps.find_cuts(values)
        fit = Fit.of(values, cuts)
        residuals, points = fit.segments.residuals, rows.count(values)
        usual, dof = Noise.of(residuals), points - cuts.sum(axis=1, dtype=float)
        # A robust sigma of a few points is too often far too small. There it may ignore only the
        # wildest point, and of fewer than a step needs not even that.
        squares, few = np.sort(rows.zeroed(residuals) ** 2), dof < MIN_POINTS
        total = squares[:, :-1].sum(axis=1) + squares[:, -1] * few
        plain = np.sqrt(total / np.maximum(dof - 2 * ~few, 1)) * (dof < 2 * MIN_POINTS)
        sigma = np.maximum(plain, usual.sigma) * np.sqrt(1 + fitted / np.maximum(dof - fitted, 1))
        ordered, second = np.sort(residuals), np.minimum(points - 1, 1)
        reach = np.column_stack(
            [-rows.pick(ordered, second), rows.pick(ordered, points - 1 - second)]
        )
        reach *= usual.spike_rate > 0
        return cls(values, columns, fit, sigma, dof - fitted, reach, usual.spike_rate)

    def index_at(self, run: int) -> Ints:
        """Of each series' last point up to and including a run, or -1."""
        return rows.count(np.where(self.columns <= run, self.values, np.nan)) - 1

    def level(self, index: Ints, start: Ints | int, end: Ints) -> Level:
        """From the points between `start` and `end` that are nearest to `index`, in its segment."""
        parts, row, width = self.fit.segments, np.arange(len(index)), self.values.shape[1]
        segment = np.searchsorted(parts.row * width + parts.start, row * width + index, "right") - 1
        start, end = np.maximum(parts.start[segment], start), np.minimum(parts.end[segment], end)
        end = np.minimum(end, np.maximum(index + LEVEL_RUNS // 2, start + LEVEL_RUNS))
        start = np.maximum(start, end - LEVEL_RUNS)
        points = rows.cut(self.values, row, start, end)
        # A median alone would hop between the modes of a series that has several.
        middle, limit = rows.median(points), noise.BULK_SIGMAS * self.sigma[:, None]
        value = middle + rows.mean((points - middle[:, None]).clip(-limit, limit))
        return Level(value, end - start, segment)

    def residuals(self) -> Floats:
        """In the shape of the runs."""
        return rows.expand(self.fit.segments.residuals, self.columns)
