"""Whether a suite that moved as a whole met a slow host, or a change in the code."""

from dataclasses import dataclass

import numpy as np

from perfdb.stats import noise, rows, steps
from perfdb.stats.hardware import MAX_OFFSET
from perfdb.stats.rows import Flags, Floats, Ints

# Normal noise goes this many sigmas the slow way in one run of 160. Such a run is repeated, and
# only one that goes as far again is blamed on the code.
USUAL_SIGMAS = 2.5


@dataclass(frozen=True, slots=True)
class UsualShifts:
    """How far whole runs have moved, as the logarithm of how much slower they were."""

    # The standard deviation, as a pool of hosts has modes.
    sigma: float
    # The fast way and the slow way: the furthest that more than one run has gone, and how far the
    # suite went just once. That may have been a regression, or a rare host.
    reach: Floats
    once: Floats
    # The runs that count as usual.
    usual: Flags

    @classmethod
    def of(cls, shifts: Floats) -> "UsualShifts":
        usual, once = shifts == shifts, np.zeros(2)
        if usual.sum() < steps.MIN_POINTS:
            return cls(np.inf, once, once, usual)
        if usual.sum() >= 2 * steps.MIN_POINTS:
            limit = noise.SPIKE_SIGMAS * max(noise.sigma(shifts[None, usual])[0], noise.MIN_SIGMA)
            for side, sizes in enumerate((-shifts, shifts)):
                far = sizes > max(limit, np.nanmax(sizes) / 2)
                if noise.count_bursts(far) == 1:
                    once[side], usual = sizes[far].max(), usual & ~far
        ordered = np.sort(shifts[usual])
        sigma = max(float(np.sqrt((ordered**2).sum() / (len(ordered) - 1))), noise.MIN_SIGMA)
        return cls(sigma, np.array([-ordered[1], ordered[-2]]), once, usual)

    def limit(self, slower: Flags, runs: Ints | int = 1) -> Floats:
        """How far the median of some runs usually goes."""
        return np.asarray(np.maximum(self.reach[np.asarray(slower, np.intp)], self._chance(runs)))

    def exceeds(self, shifts: Floats, runs: Ints | int = 1) -> tuple[Flags, Flags]:
        """Which shifts are unusual, and which of those are too large for any host."""
        sizes = np.where(np.abs(shifts) > noise.SIZE_FLOOR, np.abs(shifts), 0)
        limits = self.limit(shifts > 0, runs)
        rare_host = np.minimum(self.once[(shifts > 0).astype(np.intp)] + limits, MAX_OFFSET)
        return sizes > limits, sizes > np.maximum(limits + self._chance(runs), rare_host)

    def _chance(self, runs: Ints | int) -> Floats:
        return np.asarray(USUAL_SIGMAS * self.sigma / np.sqrt(runs))


def stayed(own_scores: Floats, suite_scores: Floats, share: Floats | float) -> Flags:
    """Whether series that differ from their suite may be the ones that did not move.

    The scores are in sigmas of whole runs, and `share` is the part of the suite that differs in
    the same way. That all the others changed is unlikely, and the more so the fewer these are:
    the odds against it are taken as the square of the ratio of their numbers.
    """
    with np.errstate(divide="ignore"):
        log_odds = 2 * np.maximum(np.log1p(-share) - np.log(share), 0)
    evidence = (suite_scores**2 - own_scores**2) / 2
    return np.asarray((np.abs(own_scores) < noise.SPIKE_SIGMAS) & (evidence > log_odds))


def suite_slowdown(shifts: Floats, signs: Ints) -> Floats:
    """For each run, how far the median timing has moved the slow way. NaN if it has no timings."""
    if not signs.any():
        return np.full(shifts.shape[1], np.nan)
    return rows.median((shifts[signs != 0] * signs[signs != 0, None]).T)
