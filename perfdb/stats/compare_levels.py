"""Compares two places in one history by the levels around them, which outrank any one run."""

from dataclasses import dataclass

import numpy as np

from perfdb.stats import noise, rows
from perfdb.stats.baseline import Baseline
from perfdb.stats.differences import Difference
from perfdb.stats.hardware_offsets import SIDE
from perfdb.stats.model import Model, Runs, Traits
from perfdb.stats.rows import Flags, Floats, Ints
from perfdb.stats.segments import MIN_EXCURSION
from perfdb.stats.steps import Fit
from perfdb.stats.suite_shift import USUAL_SIGMAS, UsualShifts


@dataclass(frozen=True, slots=True)
class Between:
    """Per series."""

    difference: Difference
    # Neither place is in a change that is too short or too new to have been found.
    usable: Flags
    # Enough runs follow the later place to speak for it, or a change lies between the two.
    followed: Flags
    stepped: Flags


def between(history: Runs, before: int, after: int, traits: Traits) -> Between:
    """From scaled values, and the columns of each side's last run."""
    model = Model.fit(history.values, history.hardware, traits)
    host = model.offsets + model.effects
    baseline = Baseline.of(history.values - host, len(model.scores) * (traits.signs != 0))
    points = rows.count(baseline.values)
    first, last = (baseline.index_at(run) for run in sorted((before, after)))
    apart = (first >= 0) & (first < last)
    first, last = np.maximum(first, 0), np.maximum(last, 0)
    # The two levels share no point, so a step that is too small for the detector still shows.
    middle = (first + last) // 2 + 1
    old, at_old = baseline.level(first, 0, middle), first
    new, at_new = baseline.level(last, np.minimum(middle, last), points), last
    if after < before:
        old, at_old, new, at_new = new, at_new, old, at_old

    fit = Fit.around(baseline.segments, baseline.cuts)
    sigmas = [np.maximum(fit.local_sigmas[each.segment], baseline.sigma) for each in (old, new)]
    variance = sigmas[0] ** 2 / old.points + sigmas[1] ** 2 / new.points
    on_host = rows.pick(host, rows.pick(baseline.columns, at_new))
    stepped, size = old.segment != new.segment, new.value - old.value
    places = [rows.pick(baseline.columns, at) for at in (at_old, at_new)]
    moved, moved_error = _suite_move(model, before, after, traits.signs)
    shifted = np.abs(np.subtract(*(rows.pick(model.shifts, at) for at in places))) > noise.MIN_SIZE
    # A move of the whole suite is known only as well as the hosts allow.
    moved_error *= shifted | (moved != 0)
    stepped &= (np.abs(size + moved) > noise.SPIKE_SIGMAS * moved_error) & (
        size * (size + moved) > 0
    )
    difference = Difference(
        expected=old.value + on_host - moved,
        measured=new.value + on_host,
        base=rows.pick(baseline.values, at_old) + on_host - moved,
        sigma=np.minimum(*sigmas),
        error=np.sqrt(variance * noise.inflation(fit.correlations) + moved_error**2),
        dof=baseline.dof,
        reach=np.zeros((len(points), 2)),
        tails=np.ones(len(points)),
        usual_worst=np.zeros(len(points)),
    )
    (_, old_pending), (spike, new_pending) = (_outliers(baseline, at) for at in (first, last))
    followed = stepped | spike | (moved_error > 0) | (points - last >= MIN_EXCURSION)
    slowdowns = model.slowdown(baseline.residuals() + model.effects, traits.signs)
    unusual = UsualShifts.of(slowdowns).exceeds(slowdowns[[max(before, after)]])[0]
    usable = apart & ~old_pending & ~new_pending & (followed | ~unusual)
    return Between(difference, usable, followed, stepped)


def _suite_move(model: Model, before: int, after: int, signs: Ints) -> tuple[Floats, Floats]:
    """How far the mean effect of the hosts differs between the runs around the two places, and
    its standard error. It is zero unless that is more than chance: then it is no host's doing."""
    known = np.flatnonzero(~np.isnan(model.scores).any(axis=0))
    nearer = np.abs(known - before) < np.abs(known - after)
    old, new = (
        runs[np.argsort(np.abs(runs - at), kind="stable")[:SIDE]]
        for runs, at in ((known[nearer], before), (known[~nearer], after))
    )
    if model.hosts is None or not (len(old) and len(new)):
        return np.zeros(len(signs)), np.zeros(len(signs))
    means = [model.effects[:, runs].mean(axis=1, keepdims=True) for runs in (old, new)]
    around = np.hstack([model.effects[:, old] - means[0], model.effects[:, new] - means[1]])
    sigma = np.sqrt((around**2).sum(axis=1) / max(around.shape[1] - 2, 1))
    moved, error = (means[1] - means[0])[:, 0], sigma * np.sqrt(1 / len(old) + 1 / len(new))
    score = model.slowdown((moved / np.maximum(error, noise.MIN_SIGMA))[:, None], signs)[0]
    return moved * (abs(score) > USUAL_SIGMAS), error


def _outliers(baseline: Baseline, index: Ints) -> tuple[Flags, Flags]:
    """Which points are lone spikes, and which are as far out but may be a short or new change."""
    residuals = np.pad(baseline.segments.residuals, ((0, 0), (1, 1)), constant_values=np.nan)
    previous, own, following = (rows.pick(residuals, index + at) for at in range(3))
    far = np.abs(own) > np.maximum(
        noise.SPIKE_SIGMAS * baseline.sigma, noise.min_size(baseline.sigma)
    )
    alone = (np.abs(following) < np.abs(following - own)) & ~(
        np.abs(previous - own) < np.abs(previous)
    )
    return far & alone, far & ~alone
