"""Compares new runs with a base, through the noise model. docs/detection.md explains how."""

from dataclasses import dataclass, replace

import numpy as np

from perfdb.stats import hardware_offsets, noise, rows
from perfdb.stats.compare_levels import Between, between
from perfdb.stats.differences import Difference
from perfdb.stats.expectation import Departure, Expectation
from perfdb.stats.model import Runs, Traits, on_scale
from perfdb.stats.row_verdicts import Cause, Criteria, Judgement, Medians, decide
from perfdb.stats.rows import Flags, Floats, Ints
from perfdb.stats.scale import Scale
from perfdb.stats.steps import MIN_POINTS


@dataclass(frozen=True, slots=True)
class SharedHistory:
    """A history that holds both sides, with the column of each one's last run."""

    runs: Runs
    before: int
    after: int


@dataclass(frozen=True, slots=True)
class GateInput:
    """Every row has a value in `after`, and one in `before` or in `earlier`."""

    earlier: Runs
    before: Runs
    after: Runs
    traits: Traits
    criteria: Criteria
    # A base that is a pull request may well differ from the runs before it.
    base_is_candidate: bool = False
    lineage: SharedHistory | None = None


@dataclass(frozen=True, slots=True)
class SuiteFacts:
    """Slowdowns are logarithms of ratios to the usual."""

    # What was taken off the median timing as the host's doing.
    host_slowdown: float
    # A slowdown of the whole suite that no usual host explains, and the least that would be one.
    unusual_slowdown: float | None
    max_usual_slowdown: float | None
    new_hardware: list[str]


def judge(given: GateInput) -> tuple[list[Judgement], SuiteFacts]:
    earlier, before, after = given.earlier, given.before, given.after
    past, lineage = np.hstack([earlier.values, before.values]), given.lineage
    scale = Scale.of(np.hstack([past, after.values, *([lineage.runs.values] if lineage else [])]))
    traits, in_base = on_scale(given.traits, scale), _in_base(past, before.values.shape[1])
    used = in_base.any(axis=0)
    base = _median(np.where(in_base[:, used], past[:, used], np.nan))
    measured = Medians(scale, base, _median(after.values))
    found = lineage and between(lineage.runs.scaled(scale), lineage.before, lineage.after, traits)
    if found and (found.usable & found.followed).all():
        # The levels decide every series, so there is no need to fit the runs before the base.
        facts = SuiteFacts(_host_slowdown(found.difference, measured, traits), None, None, [])
        return decide(found.difference, _causes(found), measured, given.criteria), facts

    history = Runs(scale.apply(past), [*earlier.hardware, *before.hardware])
    expectation = Expectation.of(history, in_base, traits)
    departure = expectation.compare(after.scaled(scale), given.criteria.total_rows)
    difference, undone = _against_base(departure.difference, expectation, given)

    new_hardware = expectation.on_new_hardware(after, set(before.hardware))
    with_suite = departure.unusual & (difference.size * traits.signs * departure.slowdown > 0)
    doubts = {
        Cause.HARDWARE: _by_hardware(difference, traits.signs) & bool(new_hardware),
        Cause.SPLIT: departure.split,
        Cause.HOST: with_suite & ~departure.real,
        Cause.BASE: undone,
        Cause.SUITE: with_suite,
    }
    causes = np.select(list(doubts.values()), list(doubts), Cause.CODE)
    own = traits.signs != 0
    if found:
        # With few runs before the base, even the newest run is better judged by the whole history.
        decided = found.usable & (found.followed | (difference.dof < MIN_POINTS))
        difference, own = difference.where(decided, found.difference), own & ~decided
        causes = np.where(decided, _causes(found), causes)

    judgements = decide(difference, causes, measured, given.criteria)
    for row in np.flatnonzero(own & (rows.count(after.values) == 1)).tolist():
        judgements[row].single_run = True
    host_slowdown = _host_slowdown(difference, measured, traits)
    return judgements, _facts(expectation, departure, host_slowdown, own, new_hardware)


def _causes(found: Between) -> Ints:
    return np.where(found.stepped, Cause.STEP, Cause.LEVELS)


def _host_slowdown(difference: Difference, measured: Medians, traits: Traits) -> float:
    moved = (difference.base - measured.scale.apply(measured.before[:, None])[:, 0]) * traits.signs
    return float(np.median(moved[traits.signs != 0])) if traits.signs.any() else 0.0


def _median(values: Floats) -> Floats:
    return rows.median(values.clip(-rows.MAX_VALUE, rows.MAX_VALUE))


def _in_base(past: Floats, runs: int) -> Flags:
    """A series that the base lacks is compared with its last value before that."""
    measured, width = past == past, past.shape[1]
    last = width - 1 - measured[:, ::-1].argmax(axis=1)
    return np.asarray(measured & (np.arange(width) >= np.minimum(width - runs, last)[:, None]))


def _against_base(
    from_level: Difference, expectation: Expectation, given: GateInput
) -> tuple[Difference, Flags]:
    """The level is the surer guide, but a base far from it may be a fresh step.

    Also gives the series that are worse than such a base alone, which may have been lucky.
    """
    total, directions = given.criteria.total_rows, given.criteria.directions
    offset, sigma = from_level.base - from_level.expected, from_level.sigma
    error = np.sqrt(from_level.error**2 + sigma**2 / expectation.base_runs)
    from_base = replace(from_level, expected=from_level.base, error=error)
    worse, worse_than_base = (each.size * directions > 0 for each in (from_level, from_base))

    far = np.abs(offset) > np.maximum(noise.SPIKE_SIGMAS * sigma, noise.min_size(sigma))
    trusted = (expectation.base_runs > 1) | given.base_is_candidate
    stepped = np.abs(offset) > expectation.max_fluke(offset > 0, sigma, total)
    nearer = (np.abs(from_base.size) < np.abs(from_level.size)) | (worse & ~worse_than_base)
    chosen = far & (trusted | stepped | nearer)
    undone = chosen & ~trusted & worse_than_base & ~(worse & from_level.certain(total))
    return from_level.where(chosen, from_base), undone


def _by_hardware(difference: Difference, signs: Ints) -> Flags:
    """The timings that unknown hardware could explain."""
    if not signs.any():
        return np.zeros(len(signs), bool)
    slowdowns, max_offset = difference.size * signs, hardware_offsets.MAX_OFFSET
    usual = np.median(slowdowns[signs != 0]).clip(0, max_offset)
    return np.asarray((signs != 0) & (slowdowns - usual < max_offset))


def _facts(
    expectation: Expectation,
    departure: Departure,
    host_slowdown: float,
    own: Flags,
    new_hardware: list[str],
) -> SuiteFacts:
    """`own` marks the timings that were judged by the new runs alone."""
    unusual = departure.slowdown[departure.unusual & own]
    limit = float(expectation.suite.limit(np.array(True)))
    return SuiteFacts(
        host_slowdown=host_slowdown,
        unusual_slowdown=float(np.median(unusual)) if len(unusual) and not new_hardware else None,
        max_usual_slowdown=limit
        if own.any() and expectation.model.hosts and np.isfinite(limit)
        else None,
        new_hardware=new_hardware if own.any() else [],
    )
