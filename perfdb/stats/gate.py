"""Compares new runs with a base, through the noise model. docs/detection.md explains how."""

from dataclasses import dataclass, replace

import numpy as np

from perfdb.stats import hardware, noise, rows
from perfdb.stats.between import between
from perfdb.stats.differences import Difference
from perfdb.stats.expectation import Departure, Expectation
from perfdb.stats.model import Runs, Traits, on_scale
from perfdb.stats.rows import Flags, Floats, Ints
from perfdb.stats.scale import Scale
from perfdb.stats.verdicts import Cause, Criteria, Judgement, Measured, decide


@dataclass(frozen=True, slots=True)
class Lineage:
    """A history that holds both sides, with the column of each one's last run."""

    runs: Runs
    before: int
    after: int


@dataclass(frozen=True, slots=True)
class Question:
    """Every row has a value in `after`, and one in `before` or in `earlier`."""

    earlier: Runs
    before: Runs
    after: Runs
    traits: Traits
    criteria: Criteria
    # A base that is a pull request may well differ from the runs before it.
    base_is_candidate: bool = False
    lineage: Lineage | None = None


@dataclass(frozen=True, slots=True)
class SuiteFacts:
    """Slowdowns are logarithms of ratios to the usual."""

    # What was taken off the median timing as the host's doing.
    host_slowdown: float
    # A slowdown of the whole suite that no usual host explains, and the least that would be one.
    unusual_slowdown: float | None
    max_usual_slowdown: float | None
    new_hardware: list[str]


def judge(question: Question) -> tuple[list[Judgement], SuiteFacts]:
    earlier, before, after = question.earlier, question.before, question.after
    criteria, lineage = question.criteria, question.lineage
    past = np.hstack([earlier.values, before.values])
    scale = Scale.of(np.hstack([past, after.values, *([lineage.runs.values] if lineage else [])]))
    traits, in_base = on_scale(question.traits, scale), _in_base(past, before.values.shape[1])
    history = Runs(scale.apply(past), [*earlier.hardware, *before.hardware])
    expectation = Expectation.of(history, in_base, traits)
    departure = expectation.compare(
        Runs(scale.apply(after.values), after.hardware), criteria.total_rows
    )

    trusted = (expectation.base_runs > 1) | question.base_is_candidate
    difference, undone = _against_base(
        departure.difference, expectation.base_runs, trusted, criteria
    )
    new_hardware = expectation.on_new_hardware(after, set(before.hardware))
    with_suite = departure.unusual & (difference.size * traits.signs * departure.slowdown > 0)
    causes = np.select(
        [
            _by_hardware(difference, traits.signs) & bool(new_hardware),
            departure.unmoved | (with_suite & ~departure.real),
            undone,
            with_suite,
        ],
        [Cause.HARDWARE, Cause.HOST, Cause.BASE, Cause.SUITE],
        Cause.CODE,
    )
    if lineage:
        runs = Runs(scale.apply(lineage.runs.values), lineage.runs.hardware)
        found = between(runs, lineage.before, lineage.after, traits)
        difference = difference.where(found.decided, found.difference)
        causes = np.where(found.decided, np.where(found.stepped, Cause.STEP, Cause.LEVELS), causes)

    base = rows.median(
        np.where(in_base, past, np.nan)[:, in_base.any(axis=0)].clip(
            -rows.MAX_VALUE, rows.MAX_VALUE
        )
    )
    measured = Measured(
        scale, base, rows.median(after.values.clip(-rows.MAX_VALUE, rows.MAX_VALUE))
    )
    own = (traits.signs != 0) & ~np.isin(causes, [Cause.STEP, Cause.LEVELS])
    moved = (difference.base - scale.apply(base[:, None])[:, 0]) * traits.signs
    facts = _facts(expectation, departure, moved[traits.signs != 0], own, new_hardware)
    judgements = decide(difference, causes, measured, criteria)
    for row in np.flatnonzero(own & (rows.count(after.values) == 1)).tolist():
        judgements[row].single_run = True
    return judgements, facts


def _in_base(past: Floats, runs: int) -> Flags:
    """A series that the base lacks is compared with its last value before that."""
    measured, width = past == past, past.shape[1]
    last = width - 1 - measured[:, ::-1].argmax(axis=1)
    return np.asarray(measured & (np.arange(width) >= np.minimum(width - runs, last)[:, None]))


def _against_base(
    from_level: Difference, base_runs: Ints, trusted: Flags, criteria: Criteria
) -> tuple[Difference, Flags]:
    """The level is the surer guide, but a base far from it may be a fresh step.

    Also gives the series that are worse than such a base alone, which may have been lucky.
    """
    offset, sigma, total = (
        from_level.base - from_level.expected,
        from_level.sigma,
        criteria.total_rows,
    )
    error = np.sqrt(from_level.error**2 + sigma**2 / base_runs)
    from_base = replace(from_level, expected=from_level.base, error=error)
    worse, worse_than_base = (
        each.size * criteria.directions > 0 for each in (from_level, from_base)
    )
    far = np.abs(offset) > np.maximum(noise.SPIKE_SIGMAS * sigma, noise.min_size(sigma))
    # Only where nothing spikes is a base more likely a step than a fluke.
    fresh = (np.abs(offset) > from_level.bar(offset > 0, total)) & (from_level.tails == 1)
    nearer = (np.abs(from_base.size) < np.abs(from_level.size)) | (worse & ~worse_than_base)
    chosen = far & (trusted | fresh | nearer)
    undone = chosen & ~trusted & worse_than_base & ~(worse & from_level.certain(total))
    return from_level.where(chosen, from_base), undone


def _by_hardware(difference: Difference, signs: Ints) -> Flags:
    """The timings that unknown hardware could explain."""
    if not signs.any():
        return np.zeros(len(signs), bool)
    slowdowns, most = difference.size * signs, hardware.MAX_OFFSET
    usual = np.median(slowdowns[signs != 0]).clip(0, most)
    return np.asarray((signs != 0) & (slowdowns - usual < most))


def _facts(
    expectation: Expectation,
    departure: Departure,
    moved: Floats,
    own: Flags,
    new_hardware: list[str],
) -> SuiteFacts:
    """`own` marks the timings that were judged by the new runs alone."""
    unusual = departure.slowdown[departure.unusual & own]
    limit = float(expectation.suite.limit(np.array(True)))
    return SuiteFacts(
        host_slowdown=float(np.median(moved)) if len(moved) else 0.0,
        unusual_slowdown=float(np.median(unusual)) if len(unusual) and not new_hardware else None,
        max_usual_slowdown=limit
        if own.any() and expectation.model.hosts and np.isfinite(limit)
        else None,
        new_hardware=new_hardware if own.any() else [],
    )
