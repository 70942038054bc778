"""Tells a suite's lasting shifts, which are the code's doing, from its hosts' ups and downs."""

import numpy as np

from perfdb.stats import host_factors, noise, rows
from perfdb.stats.hardware_offsets import SIDE
from perfdb.stats.host_factors import HostFit
from perfdb.stats.rows import Floats
from perfdb.stats.suite_shift import odds_of_staying


def lasting_scores(fit: HostFit) -> Floats:
    """The part of each factor's scores that stays."""
    pinned = np.zeros(fit.scores.shape)
    pinned[0] = _shifts_from_unchanged_series(fit)
    return np.asarray(pinned + host_factors.levels(fit.scores - pinned))


def _shifts_from_unchanged_series(fit: HostFit) -> Floats:
    """Where most of a suite changed, the host's speed seems to step, and the other series seem to
    step the opposite way. Their steps give the size and the run far better than the speed does."""
    speed, loadings = fit.scores[0], fit.hosts.loadings[fit.hosts.reference, :1]
    levels, columns = rows.compact(fit.levels)
    with np.errstate(divide="ignore", invalid="ignore"):
        steps = rows.expand(np.diff(levels, prepend=np.nan), columns) / loadings
    sigma = max(np.nanstd(np.diff(speed[speed == speed])) / np.sqrt(2), noise.MIN_SIGMA)
    pinned = np.zeros(len(speed))
    for together in (steps > 0, steps < 0):
        counts = together.sum(axis=0)
        for at in np.flatnonzero(counts >= host_factors.min_voters(len(steps))).tolist():
            old, new = (speed - pinned)[max(at - SIDE, 0) : at], (speed - pinned)[at : at + SIDE]
            old, new = old[old == old], new[new == new]
            if not (len(old) and len(new)):
                continue
            size = np.median(steps[together[:, at], at])
            rise, error = new.mean() - old.mean(), sigma * np.sqrt(1 / len(old) + 1 / len(new))
            clear = abs(rise) > noise.SPIKE_SIGMAS * error
            share = counts[at] / len(steps)
            if clear and odds_of_staying((rise + size) / error, rise / error, share) > 0:
                pinned[at:] -= size
    return pinned
