"""Keeps the proposed cuts that hold up, and says how sure their size and place are."""

from dataclasses import dataclass

import numpy as np

from perfdb.stats import noise, rows
from perfdb.stats.noise import Density
from perfdb.stats.rows import Flags, Floats, Ints
from perfdb.stats.segments import SHORTEST_EXCURSION, Segments

# The log likelihood ratio that a step of two points needs. One point alone cannot reach it.
LEAST_EVIDENCE = 13
LEAST_SCORE = 4
LEAST_RANK_SCORE = 3
# Of all pairs of a point before and a point after, four in five must differ the step's way.
LEAST_DOMINANCE = 0.6
# Ranks are compared, and a step's place is sought, within this many points on each side.
SIDE = 48
# Correlated noise does not move this many widths at once, or this many in one staircase.
ABRUPT_WIDTHS = 9
STAIRCASE_WIDTHS = 12
# A jump needs no ranks if it goes this many times further than the noise ever has.
JUMP_REACHES = 2
# Fresh points that agree on no level need only be this far out, in widths and in reaches.
LEAP_WIDTHS = 12
LEAP_REACHES = 3


@dataclass(frozen=True, slots=True)
class Fit:
    """Segments, with what their residuals say of the noise."""

    segments: Segments
    # Per row.
    widths: Floats
    correlations: Floats
    # Per segment: its own noise width, and the standard error of its level.
    local_widths: Floats
    errors: Floats

    @classmethod
    def of(cls, scaled: Floats, cuts: Flags) -> "Fit":
        segments = Segments.between(scaled, cuts)
        widths = noise.width(segments.residuals)
        correlations = noise.correlation(segments.residuals, widths, cuts.sum(axis=1))
        sizes, row = segments.end - segments.start, segments.row
        # Noise may differ from level to level, but a short segment has to borrow from the rest.
        own = noise.width(segments.points - segments.level[:, None])
        local = np.sqrt((own**2 * (sizes - 1) + 8 * widths[row] ** 2) / (sizes + 7))
        errors = local * np.sqrt(np.minimum(noise.inflation(correlations)[row] / sizes, 1))
        return cls(segments, widths, correlations, local, errors)


def prune(scaled: Floats, proposed: Flags, density: Density) -> Flags:
    """Drop each row's weakest cut, and judge the rest anew, until all that are left pass."""
    cuts = proposed.copy()
    active = np.arange(len(scaled))
    while len(active := active[cuts[active, 1:].any(axis=1)]):
        fit = Fit.of(scaled[active], cuts[active])
        after = np.flatnonzero(fit.segments.start)
        row = fit.segments.row[after]
        strengths = np.full((len(active), scaled.shape[1]), np.inf)
        strengths[row, fit.segments.start[after]] = _strength(fit, after, active[row], density)
        failing = strengths.min(axis=1) < 1
        active = active[failing]
        cuts[active, strengths[failing].argmin(axis=1)] = False
    return cuts


def _strength(fit: Fit, after: Ints, row: Ints, density: Density) -> Floats:
    """Each cut's worst result over all tests, where 1 is a bare pass."""
    segments, before = fit.segments, after - 1
    sizes = segments.end - segments.start
    shorter = np.minimum(sizes[before], sizes[after])
    size = np.abs(segments.level[after] - segments.level[before])

    # Long segments pile up likelihood from mere wander, so they are asked for more.
    evidence = _evidence(segments, after, row, density) / (LEAST_EVIDENCE + 2 * np.log(shorter / 2))
    # An estimated correlation is itself unsure, the more so the higher it is.
    error = np.maximum(np.hypot(fit.errors[before], fit.errors[after]), 1e-9)
    score = size / error / (LEAST_SCORE + 2 * fit.correlations[segments.row[after]] ** 2)
    score = np.maximum(score, _beyond_wander(segments, after) / density.widths[row])
    dominance, rank_score = _ranks(segments, after)
    unheard_of = size / np.maximum(JUMP_REACHES * density.reach[row], 1e-9)
    unusual = np.maximum(rank_score / LEAST_RANK_SCORE, np.minimum(unheard_of, dominance / 0.9))
    tests = np.min([np.sqrt(evidence), score, dominance / LEAST_DOMINANCE, unusual], axis=0)

    quieter = np.minimum(fit.local_widths[before], fit.local_widths[after])
    large = size / noise.least_size(quieter)
    strength = np.minimum(np.maximum(tests, _fresh_jump(fit, after, row, density)), large)
    flukes = _flukes(segments)
    # A fluke's cuts go first, the weaker of them before the other.
    failed = strength / (1 + strength) / 100
    return np.asarray(np.where(flukes[before] | flukes[after], failed, strength))


def _flukes(segments: Segments) -> Flags:
    """Segments of one point, and excursions that were over too soon to be more than a burst."""
    sizes, rises = segments.end - segments.start, np.diff(segments.level, prepend=0, append=0)
    inner = (segments.start > 0) & (np.append(segments.start[1:], 0) > 0)
    excursions = inner & (rises[:-1] * rises[1:] < 0)
    return np.asarray(sizes < np.where(excursions, SHORTEST_EXCURSION, 2))


def _beyond_wander(segments: Segments, after: Ints) -> Floats:
    """The noise width up to which each cut is too abrupt, or in too tall a staircase, for wander.

    A ramp leaves residuals that look correlated, and would otherwise explain its own cuts away.
    """
    rises = segments.level[after] - segments.level[after - 1]
    abrupt = segments.jumps(after) * np.sign(rises)
    turns = (np.diff(after, prepend=-1) > 1) | (np.diff(np.sign(rises), prepend=0) != 0)
    staircase = turns.cumsum() - 1
    heights = np.abs(np.bincount(staircase, rises)) * (np.bincount(staircase) >= 3)
    return np.asarray(np.maximum(abrupt / ABRUPT_WIDTHS, heights[staircase] / STAIRCASE_WIDTHS))


def _evidence(segments: Segments, after: Ints, row: Ints, density: Density) -> Floats:
    """The log likelihood ratio of two levels to the best single one."""
    old, new = segments.points[after - 1], segments.points[after]

    def cost(points: Floats, level: Floats) -> Floats:
        return density.surprise(row, points, level).cumsum(axis=1)[:, -1]

    levels = segments.level[after - 1], segments.level[after], rows.median(np.hstack([old, new]))
    as_old, as_new = ([cost(side, level) for level in levels] for side in (old, new))
    return np.asarray(np.maximum(np.add(as_old, as_new).min(axis=0) - as_old[0] - as_new[1], 0))


def _ranks(segments: Segments, after: Ints) -> tuple[Floats, Floats]:
    """Cliff's delta and the Mann-Whitney score, of the points nearest to each cut."""
    sizes = segments.end - segments.start
    olds, news = np.minimum(sizes[after - 1], SIDE), np.minimum(sizes[after], SIDE)
    old = rows.cut(segments.points, after - 1, sizes[after - 1] - olds, sizes[after - 1])
    new = segments.points[after, :SIDE]
    old, new = old.astype(np.float32)[:, :, None], new.astype(np.float32)[:, None, :]
    votes = ((new > old).view(np.int8) - (new < old).view(np.int8)).sum(axis=(1, 2), dtype=np.int16)
    lead = np.maximum(votes * np.sign(segments.level[after] - segments.level[after - 1]), 0)
    return lead / (olds * news), lead / np.sqrt(olds * news * (olds + news + 1) / 3)


def _fresh_jump(fit: Fit, after: Ints, row: Ints, density: Density) -> Floats:
    """At least 1 where every point from the cut to the end is far outside all earlier noise."""
    segments, old = fit.segments, fit.segments.level[after - 1]
    away = (segments.points[after] - old[:, None]) * np.sign(segments.level[after] - old)[:, None]
    widths = np.maximum(density.widths[row], fit.local_widths[after - 1])
    far = np.maximum(LEAP_WIDTHS * widths, LEAP_REACHES * density.reach[row])
    last = np.append(segments.start[1:], 0)[after] == 0
    established = segments.end[after - 1] - segments.start[after - 1] >= 6
    return np.where(last & established, np.fmin.reduce(away, axis=1) / far, 0)


def locate(scaled: Floats, segments: Segments, after: Ints, density: Density) -> tuple[Ints, Ints]:
    """The range that holds each step's first point with a probability of 95%."""
    row, index = segments.row[after], segments.start[after]
    first = np.maximum(segments.start[after - 1] + 1, index - SIDE)
    points = rows.cut(scaled, row, first, np.minimum(segments.end[after], index + SIDE))
    as_old = density.surprise(row, points, segments.level[after - 1])
    extra = as_old - density.surprise(row, points, segments.level[after])
    costs = np.where(np.isnan(points), np.inf, extra.cumsum(axis=1) - extra)
    odds = np.exp(costs.min(axis=1, keepdims=True) - costs).cumsum(axis=1)
    earliest, latest = (first + (odds < tail * odds[:, -1:]).sum(axis=1) for tail in (0.025, 0.975))
    return np.minimum(earliest, index), np.maximum(latest, index)
