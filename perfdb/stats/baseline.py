"""A history from which the host's part has been taken: each series' levels and its own noise."""

from dataclasses import dataclass

import numpy as np

from perfdb.stats import noise, rows, steps
from perfdb.stats.noise import Noise
from perfdb.stats.rows import Flags, Floats, Ints
from perfdb.stats.segments import Segments
from perfdb.stats.steps import MIN_POINTS

# A level is taken from this many runs. More would lag behind a wander that is too small to find.
LEVEL_RUNS = 10


@dataclass(frozen=True, slots=True)
class Level:
    """Each series' level near one of its points."""

    value: Floats
    # How many points it comes from, and which of the baseline's segments they are in.
    points: Ints
    segment: Ints


@dataclass(frozen=True, slots=True)
class Baseline:
    # With each row's gaps closed, and the run that each value came from.
    values: Floats
    columns: Ints
    cuts: Flags
    segments: Segments
    sigma: Floats
    dof: Floats
    # As in `Noise`.
    reach: Floats
    spike_rate: Floats

    @classmethod
    def of(cls, scaled: Floats, fitted: Ints | int = 0) -> "Baseline":
        """Every row needs a value, and has had `fitted` loadings taken from it."""
        values, columns = rows.compact(scaled)
        cuts = steps.find_cuts(values)
        parts = Segments.between(values, cuts)
        # Single precision halves the time, and is ample once the level has been taken off.
        residuals, points = parts.residuals.astype(np.float32), rows.count(values)
        usual, dof = Noise.of(residuals), points - cuts.sum(axis=1, dtype=float)
        sigma = usual.sigma.astype(float)
        if (young := dof < 2 * MIN_POINTS).any():
            sigma[young] = np.maximum(sigma[young], _plain_sigma(residuals[young], dof[young]))
        sigma *= np.sqrt(1 + fitted / np.maximum(dof - fitted, 1))
        dof = np.maximum(dof - fitted, np.minimum(dof, noise.MIN_DOF))
        return cls(values, columns, cuts, parts, sigma, dof, usual.reach, usual.spike_rate)

    def index_at(self, run: int) -> Ints:
        """Of each series' last point up to and including a run, or -1."""
        return rows.count(np.where(self.columns <= run, self.values, np.nan)) - 1

    def level(self, index: Ints, start: Ints | int, end: Ints) -> Level:
        """From the points between `start` and `end` that are nearest to `index`, in its segment."""
        parts, row, width = self.segments, np.arange(len(index)), self.values.shape[1]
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
        return rows.expand(self.segments.residuals, self.columns)


def _plain_sigma(residuals: Floats, dof: Floats) -> Floats:
    """A robust sigma of a few points is too often far too small. This one ignores only the wildest
    point, and of fewer than a step needs not even that."""
    squares, few = np.sort(rows.zeroed(residuals) ** 2), dof < MIN_POINTS
    total = squares[:, :-1].sum(axis=1) + squares[:, -1] * few
    return np.asarray(np.sqrt(total / np.maximum(dof - 2 * ~few, 1)))
