"""Keeps the proposed cuts that hold up, and says how sure their size and place are."""

from dataclasses import dataclass

import numpy as np

from perfdb.stats import noise, rows, segments
from perfdb.stats.noise import Noise
from perfdb.stats.rows import Flags, Floats, Ints
from perfdb.stats.segments import MIN_EXCURSION, Segments

# Six points to learn the noise from, and two to show a jump.
MIN_POINTS = 8
# The log likelihood ratio that a step of two points needs: two flukes in a row, at the least.
MIN_EVIDENCE = 15
# The standard errors that a step needs, which keeps wandering noise from passing for one.
MIN_SCORE = 4
# Four in five pairs of a point before and a point after must differ the step's way (Cliff's
# delta), or else a second mode has merely grown more common.
MIN_DOMINANCE = 0.6
# Pairs are compared, and a step's place is sought, within this many points on each side.
SIDE = 48


@dataclass(frozen=True, slots=True)
class Fit:
    """Segments, with what their residuals say of the noise."""

    segments: Segments
    # Per row.
    sigmas: Floats
    correlations: Floats
    # Per segment: its own sigma, and the standard error of its level.
    local_sigmas: Floats
    errors: Floats

    @classmethod
    def of(cls, scaled: Floats, cuts: Flags) -> "Fit":
        return cls.around(Segments.between(scaled, cuts), cuts)

    @classmethod
    def around(cls, parts: Segments, cuts: Flags) -> "Fit":
        sigmas = noise.sigma(parts.residuals)
        correlations = noise.correlation(parts.residuals, sigmas, cuts.sum(axis=1))
        sizes, row = parts.end - parts.start, parts.row
        # Noise may differ from level to level, but a short segment has to borrow from the rest.
        own = noise.sigma(parts.points - parts.level[:, None])
        pooled = own**2 * (sizes - 1) + MIN_POINTS * sigmas[row] ** 2
        local = np.sqrt(pooled / (sizes - 1 + MIN_POINTS))
        errors = local * np.sqrt(np.minimum(noise.inflation(correlations)[row] / sizes, 1))
        return cls(parts, sigmas, correlations, local, errors)


def find_cuts(scaled: Floats) -> Flags:
    """Flags on each row's first point, and on the first point after each of its steps."""
    centred = scaled - rows.median(scaled)[:, None]
    cuts = np.zeros(scaled.shape, dtype=bool)
    cuts[:, 0] = True
    single = centred.astype(np.float32)
    busy = segments.may_have_changed(single, noise.sigma(single))
    if (busy := busy & (rows.count(scaled) >= MIN_POINTS)).any():
        cuts[busy] = search(centred[busy])[0]
    return cuts


def search(scaled: Floats) -> tuple[Flags, Noise]:
    """The cuts of rows that may have changed, and the noise that they were found in."""
    smooth = segments.smoothed(scaled)
    usual = segments.usual_noise(scaled, smooth)
    scaled = segments.join_jumps(scaled, smooth, usual)
    return _prune(scaled, segments.propose(scaled, smooth, usual), usual), usual


def _prune(scaled: Floats, proposed: Flags, usual: Noise) -> Flags:
    """Drop each row's weakest cut, and judge the rest anew, until all that are left pass."""
    cuts = proposed.copy()
    active = np.arange(len(scaled))
    while len(active := active[cuts[active, 1:].any(axis=1)]):
        fit = Fit.of(scaled[active], cuts[active])
        after = np.flatnonzero(fit.segments.start)
        row = fit.segments.row[after]
        strengths = np.full((len(active), scaled.shape[1]), np.inf)
        strengths[row, fit.segments.start[after]] = _strength(fit, after, active[row], usual)
        failing = strengths.min(axis=1) < 1
        active = active[failing]
        cuts[active, strengths[failing].argmin(axis=1)] = False
    return cuts


def _strength(fit: Fit, after: Ints, row: Ints, usual: Noise) -> Floats:
    """Each cut's worst result over all tests, where 1 is a bare pass."""
    parts, before = fit.segments, after - 1
    sizes = parts.end - parts.start
    size = np.abs(parts.level[after] - parts.level[before])

    # Long segments pile up likelihood from mere wander, so they are asked for more.
    needed = MIN_EVIDENCE + 2 * np.log(np.minimum(sizes[before], sizes[after]) / 2)
    evidence = np.sqrt(_evidence(parts, after, row, usual) / needed)
    # A ramp leaves residuals that look correlated, and would explain its own cuts away. But
    # wander does not go three times as far as a spike must.
    error = np.maximum(np.hypot(fit.errors[before], fit.errors[after]), 1e-9)
    score = size / np.minimum(MIN_SCORE * error, 3 * noise.SPIKE_SIGMAS * usual.sigma[row])
    large = size / noise.min_size(np.minimum(fit.local_sigmas[before], fit.local_sigmas[after]))
    strength = np.min([evidence, score, _dominance(parts, after) / MIN_DOMINANCE, large], axis=0)

    bursts = _bursts(parts)
    # A burst's cuts go first, the weaker of them before the other.
    return np.asarray(np.where(bursts[before] | bursts[after], -1 / (1 + strength), strength))


def _bursts(parts: Segments) -> Flags:
    """Segments of one point, and excursions that were over too soon to be more than spikes."""
    sizes, rises = parts.end - parts.start, np.diff(parts.level, prepend=0, append=0)
    inner = (parts.start > 0) & (np.append(parts.start[1:], 0) > 0)
    excursions = inner & (rises[:-1] * rises[1:] < 0)
    return np.asarray(sizes < np.where(excursions, MIN_EXCURSION, 2))


def _costs(usual: Noise, row: Ints, points: Floats, level: Floats) -> Floats:
    """The cost of each point, if `level` were its level; zero for padding."""
    costs = usual.cost(row[:, None], rows.zeroed(points - level[:, None]))
    return np.asarray(costs * (points == points))


def _evidence(parts: Segments, after: Ints, row: Ints, usual: Noise) -> Floats:
    """The log likelihood ratio of two levels to the best single one."""
    old, new = parts.points[after - 1], parts.points[after]
    levels = parts.level[after - 1], parts.level[after], rows.median(np.hstack([old, new]))
    as_old, as_new = (
        [_costs(usual, row, side, level).cumsum(axis=1)[:, -1] for level in levels]
        for side in (old, new)
    )
    return np.asarray(np.maximum(np.add(as_old, as_new).min(axis=0) - as_old[0] - as_new[1], 0))


def _dominance(parts: Segments, after: Ints) -> Floats:
    sizes = parts.end - parts.start
    olds, news = np.minimum(sizes[after - 1], SIDE), np.minimum(sizes[after], SIDE)
    old = rows.cut(parts.points, after - 1, sizes[after - 1] - olds, sizes[after - 1])
    new = parts.points[after, :SIDE]
    old, new = old.astype(np.float32)[:, :, None], new.astype(np.float32)[:, None, :]
    votes = ((new > old).view(np.int8) - (new < old).view(np.int8)).sum(axis=(1, 2), dtype=np.int16)
    lead = np.maximum(votes * np.sign(parts.level[after] - parts.level[after - 1]), 0)
    return np.asarray(lead / (olds * news))


def locate(scaled: Floats, parts: Segments, after: Ints, usual: Noise) -> tuple[Ints, Ints]:
    """The range that holds each step's first point with a probability of 95%."""
    row, index = parts.row[after], parts.start[after]
    first = np.maximum(parts.start[after - 1] + 1, index - SIDE)
    points = rows.cut(scaled, row, first, np.minimum(parts.end[after], index + SIDE))
    # A point beyond the old level belongs to it, unless the series spikes in that direction.
    old, rising = parts.level[after - 1, None], parts.level[after] > parts.level[after - 1]
    calm = usual.spike_rate[row, (~rising).astype(np.intp)] == 0
    beyond = np.where(rising[:, None], points < old, points > old)
    points = np.where(beyond & calm[:, None], old, points)
    as_old = _costs(usual, row, points, parts.level[after - 1])
    extra = as_old - _costs(usual, row, points, parts.level[after])
    costs = np.where(np.isnan(points), np.inf, extra.cumsum(axis=1) - extra)
    odds = np.exp(costs.min(axis=1, keepdims=True) - costs).cumsum(axis=1)
    earliest, latest = (first + (odds < tail * odds[:, -1:]).sum(axis=1) for tail in (0.025, 0.975))
    return np.minimum(earliest, index), np.maximum(latest, index)
