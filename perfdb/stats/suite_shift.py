"""Whether a suite that moved as a whole met a slow host, or a change in the code."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from perfdb.stats import noise, rows, steps
from perfdb.stats.hardware_offsets import MAX_OFFSET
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
        if usual.sum() < noise.MIN_DOF:
            return cls(np.inf, once, once, usual)
        if usual.sum() >= 2 * steps.MIN_POINTS:
            limit = noise.SPIKE_SIGMAS * max(noise.sigma(shifts[None, usual])[0], noise.MIN_SIGMA)
            for side, sizes in enumerate((-shifts, shifts)):
                far = np.flatnonzero(sizes > max(limit, np.nanmax(sizes) / 2))
                if len(far) and np.ptp(far) < steps.MIN_POINTS:
                    once[side], usual[far[0] : far[-1] + 1] = np.nanmax(sizes), False
        ordered = np.sort(shifts[usual])
        sigma = max(float(np.sqrt((ordered**2).sum() / (len(ordered) - 1))), noise.MIN_SIGMA)
        # Few runs give only a rough sigma, which Student's t allows for.
        sigma *= float(special.stdtrit(len(ordered) - 1, special.ndtr(USUAL_SIGMAS))) / USUAL_SIGMAS
        return cls(sigma, np.array([-ordered[1], ordered[-2]]), once, usual)

    def limit(self, slower: Flags, runs: Ints | int = 1) -> Floats:
        """How far the median of some runs usually goes."""
        # However the runs scatter, a doubling on a usual host must stand out.
        by_chance = np.minimum(self._chance(runs), MAX_OFFSET * 2 / 3)
        return np.asarray(np.maximum(self.reach[np.asarray(slower, np.intp)], by_chance))

    def exceeds(self, shifts: Floats, runs: Ints | int = 1) -> tuple[Flags, Flags]:
        """Which shifts are unusual, and which of those are too large for any host."""
        sizes = np.where(np.abs(shifts) > noise.SIZE_FLOOR, np.abs(shifts), 0)
        limits = self.limit(shifts > 0, runs)
        rare_host = np.minimum(self.once[(shifts > 0).astype(np.intp)] + limits, MAX_OFFSET)
        return sizes > limits, sizes > np.maximum(limits + self._chance(runs), rare_host)

    def _chance(self, runs: Ints | int) -> Floats:
        return np.asarray(USUAL_SIGMAS * self.sigma / np.sqrt(runs))


def odds_of_staying(own_scores: Floats, suite_scores: Floats, share: Floats | float) -> Floats:
    """The log odds that series which differ from their suite are the ones that did not move.

    The scores are in sigmas of whole runs, and `share` is the part of the suite that differs in
    the same way. That all the others changed is unlikely, and the more so the fewer these are:
    the odds against it are taken as the square of the ratio of their numbers.
    """
    with np.errstate(divide="ignore"):
        against = 2 * np.maximum(np.log1p(-share) - np.log(share), 0)
    evidence = (suite_scores**2 - own_scores**2) / 2
    return np.where(np.abs(own_scores) < noise.SPIKE_SIGMAS, evidence - against, -np.inf)


def suite_slowdown(shifts: Floats, signs: Ints) -> Floats:
    """For each run, how far the median timing has moved the slow way. NaN if it has no timings."""
    if not signs.any():
        return np.full(shifts.shape[1], np.nan)
    return rows.median((shifts[signs != 0] * signs[signs != 0, None]).T)
