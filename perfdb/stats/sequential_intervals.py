"""Intervals for a paired change that stay valid however often they are looked at.

Both are confidence sequences: by Ville's inequality, the chance that one ever leaves out the true
centre is at most its risk. So sampling may stop at the first look that settles the question.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from perfdb.stats.noise import MAX_LOG
from perfdb.stats.rows import Floats

# With fewer, a coarse clock too often gives the same reading every time, as a count does.
MIN_ROUNDS = 4
# The precision of the prior on the change, in units of the noise. It sets only how soon the
# interval narrows: this suits changes of two or three times the noise of a round.
PRIOR_PRECISION = 0.15


@dataclass(frozen=True, slots=True)
class Shift:
    """A log ratio or, where a value is zero or negative, a difference in units of `base`."""

    centre: float
    bounds: tuple[float, float] | None
    noise: float
    base: float | None = None

    def ratio(self, shift: float) -> float | None:
        if self.base is None:
            return math.exp(max(-MAX_LOG, min(shift, MAX_LOG)))
        return 1 + (shift if self.base > 0 else -shift) if self.base or not shift else None


def paired_shift(old: ArrayLike, new: ArrayLike, risk: float) -> Shift:
    """From one value a side for each independent round.

    The mean's interval is the narrower unless some rounds are wild, and the median's needs no
    normal noise. Each gets half of the risk, so that either may be chosen after seeing both.
    """
    before, after = np.asarray(old, float), np.asarray(new, float)
    base = None
    if min(before.min(), after.min()) > 0:
        shifts = np.log(after) - np.log(before)
    else:
        base = float(np.median(before))
        shifts = (after - before) / max(abs(base) or 1.0, 1e-40)
    noise = float(shifts.std())
    choices = [_of_mean(shifts, risk / 2), _of_median(shifts, risk / 2)]
    centre, low, high = min(choices, key=lambda choice: choice[2] - choice[1])
    if len(shifts) < MIN_ROUNDS or math.isinf(high):
        return Shift(float(np.median(shifts)), None, noise, base)
    return Shift(centre, (low, high), noise, base)


def _of_mean(shifts: Floats, risk: float) -> tuple[float, float, float]:
    """Inverts the one-sample t-test's Bayes factor under a normal prior, which is a martingale."""
    count, mean, deviation = len(shifts), float(shifts.mean()), float(shifts.std())
    if shifts.min() == shifts.max():
        return float(shifts[0]), float(shifts[0]), float(shifts[0])
    total = count + PRIOR_PRECISION
    share = (risk**2 * PRIOR_PRECISION / total) ** (1 / count)
    room = share * total - PRIOR_PRECISION
    radius = deviation * math.sqrt(total * (1 - share) / room) if room > 0 else math.inf
    return mean, mean - radius, mean + radius


def _of_median(shifts: Floats, risk: float) -> tuple[float, float, float]:
    """Inverts the sign test's Bayes factor under Jeffreys' prior."""
    ordered, outside = np.sort(shifts), _max_outside(len(shifts), risk)
    if outside < 0:
        return 0.0, -math.inf, math.inf
    return float(np.median(ordered)), float(ordered[outside]), float(ordered[-1 - outside])


@lru_cache(maxsize=4096)
def _max_outside(count: int, risk: float) -> int:
    """The most rounds that may lie on one side of a value that is still ruled out as the median."""
    for few in range(count // 2 + 1):
        beta = special.betaln(few + 0.5, count - few + 0.5)
        if count * math.log(2) + beta - math.log(math.pi) < -math.log(risk):
            return few - 1
    return -1
