"""Decides whether a series is back at its old level, and so whether a regression has recovered."""

from collections.abc import Iterator, Sequence
from typing import Any

from perfdb.alerts.models import Change
from perfdb.alerts.suspect_ranges import RunPositions
from perfdb.alerts.unit_changes import replaced_series
from perfdb.results.packing import Floats
from perfdb.results.rules import Policy

# The tolerance for a value whose uncertainty is unknown, as a share of the step.
DEFAULT_TOLERANCE = 1 / 3
# The least tolerance for a fitted level, as a share of the old level.
MIN_TOLERANCE = 0.01


def is_back(value: float | Floats, old: float, new: float, tolerance: float | None = None) -> Any:
    """The one recovery rule: after a step from `old` to `new`, a value is back if it is no worse
    than `old` by more than the tolerance, and nearer to `old` than to `new`."""
    step = abs(new - old)
    tolerance = DEFAULT_TOLERANCE * step if tolerance is None else tolerance
    return (value - old if new > old else old - value) <= min(tolerance, step / 2)


def mark_recovery(change: Change, later: Sequence[Change], policy: Policy) -> None:
    """Set `recovered` and `best_level_since` from the series' later changes."""
    if change.kind not in Change.SHIFTS:
        change.recovered = any(each.kind == change.kind and not each.rising for each in later)
        return
    before, after, sign = change.before or 0.0, change.after or 0.0, 1 if change.rising else -1
    levels = _levels_since(after, [each for each in later if each.kind in Change.SHIFTS])
    better = [(x, by) for x, by in levels if by.rising != change.rising and sign * (x - after) < 0]
    if change.worse and better:
        level, best = min(better, key=lambda each: sign * each[0])
        margin = sum(((c.own_high or 0.0) - (c.own_low or 0.0)) / 2 for c in (change, best))
        tolerance = max(margin, MIN_TOLERANCE * abs(before), policy.floor(before))
        change.best_level_since, change.recovered = level, is_back(level, before, after, tolerance)


def end_failures_in_old_units(changes: Sequence[Change], positions: RunPositions) -> None:
    """A failure is also over once its metric has been measured in another unit."""
    failures = [c for c in changes if c.kind == Change.Kind.FAILURE and c.is_regression]
    replaced = replaced_series({change.series_id for change in failures if not change.recovered})
    for change in failures:
        if (last := replaced.get(change.series_id)) and last > positions[change.run_id][:2]:
            change.recovered = True


def _levels_since(level: float, later: Sequence[Change]) -> Iterator[tuple[float, Change]]:
    """The level after each later change: as it was found, and by the ratios of the steps.

    Levels that were found months apart can differ by a change in what the usual host is.
    """
    for each in later:
        before, after = each.own_before or 0.0, each.after or 0.0
        level = level * after / before if min(level, before, after) > 0 else after
        yield after, each
        yield level, each
