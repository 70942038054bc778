"""Compares two places in one history by the levels around them, which outrank any one run."""

from dataclasses import dataclass

import numpy as np

from perfdb.stats import noise, rows
from perfdb.stats.baseline import Baseline
from perfdb.stats.differences import Difference
from perfdb.stats.model import Model, Runs, Traits
from perfdb.stats.rows import Flags, Ints
from perfdb.stats.segments import MIN_EXCURSION
from perfdb.stats.steps import Fit


@dataclass(frozen=True, slots=True)
class Between:
    """Per series."""

    difference: Difference
    # The history has seen enough around both places to speak, and it has a step between them.
    decided: Flags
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

    fit = Fit.of(baseline.values, baseline.cuts)
    sigmas = [np.maximum(fit.local_sigmas[each.segment], baseline.sigma) for each in (old, new)]
    variance = sigmas[0] ** 2 / old.points + sigmas[1] ** 2 / new.points
    on_host = rows.pick(host, rows.pick(baseline.columns, at_new))
    difference = Difference(
        expected=old.value + on_host,
        measured=new.value + on_host,
        base=rows.pick(baseline.values, at_old) + on_host,
        sigma=np.minimum(*sigmas),
        error=np.sqrt(variance * noise.inflation(fit.correlations)),
        dof=baseline.dof,
        reach=np.zeros((len(points), 2)),
        tails=np.ones(len(points)),
        usual_worst=np.zeros(len(points)),
    )
    stepped = old.segment != new.segment
    (_, old_pending), (spike, new_pending) = (_outliers(baseline, at) for at in (first, last))
    followed = stepped | spike | (points - last >= MIN_EXCURSION)
    return Between(difference, apart & followed & ~old_pending & ~new_pending, stepped)


def _outliers(baseline: Baseline, index: Ints) -> tuple[Flags, Flags]:
    """Which points are lone spikes, and which are as far out but may be a brief or new change."""
    residuals = np.pad(baseline.segments.residuals, ((0, 0), (1, 1)), constant_values=np.nan)
    previous, own, following = (rows.pick(residuals, index + at) for at in range(3))
    far = np.abs(own) > np.maximum(
        noise.SPIKE_SIGMAS * baseline.sigma, noise.min_size(baseline.sigma)
    )
    alone = (np.abs(following) < np.abs(following - own)) & ~(
        np.abs(previous - own) < np.abs(previous)
    )
    return far & alone, far & ~alone
