"""Which of a series' changes are regressions, and which of those have since recovered."""

from collections.abc import Sequence

from perfdb.alerts.models import Change
from perfdb.alerts.recovery import mark_recovery
from perfdb.alerts.suspect_ranges import RunPositions
from perfdb.measure.display import short_commit
from perfdb.results.gate.acceptance import MAX_SIZE_FACTOR, AcceptanceKey, covers
from perfdb.results.models import Acceptance, Rule, Series
from perfdb.results.patterns import SeriesName, matches
from perfdb.results.rules import Policy, policy_at

ARCHIVED = "the series was archived"


def classify_changes(
    series: Series,
    changes: Sequence[Change],
    positions: RunPositions,
    rules: Sequence[Rule],
    acceptances: dict[AcceptanceKey, list[Acceptance]],
) -> None:
    """Fill in the classified fields of all of one series' changes."""
    track = series.track
    rules = [rule for rule in rules if matches(rule, SeriesName.of(series))]
    current = sorted((c for c in changes if not c.withdrawn), key=lambda c: positions[c.run_id][:3])
    for change in changes:
        change.last_good_id, change.before = change.own_last_good_id, change.own_before
        change.is_regression = change.recovered = False
        change.best_level_since, change.ignored = None, ""
        if change.withdrawn and (place := positions[change.first_bad_id]).rewritten:
            change.ignored = f"{track.branch} no longer holds {short_commit(place.commit)}"
        if change.transient and series.archived:
            change.ignored = ARCHIVED
        elif change.transient and not positions[change.run_id].exclusion:
            change.is_regression = change.recovered = True
            change.best_level_since = change.before

    start: Change | None = None
    for position, change in enumerate(current):
        policy = policy_at(rules, positions[change.run_id].started_at)
        if change.kind in Change.SHIFTS:
            change.worse = change.rising == (series.better == "lower") if series.better else None
            start = _apply_floor(change, start, policy)
        else:
            change.worse = change.rising
        mark_recovery(change, current[position + 1 :], policy)
        # A mute stops new alerts. One that is open already stays, for a person to close.
        if policy.muted and change.alert_id is None:
            change.ignored = f"muted: {policy.muted}"
        if series.archived:
            change.ignored = ARCHIVED
        change.is_regression = bool(change.worse and not change.ignored)
        if change.is_regression and change.alert_id is None:
            change.acceptance = _find_acceptance(series, change, changes, acceptances)


def _find_acceptance(
    series: Series,
    change: Change,
    others: Sequence[Change],
    acceptances: dict[AcceptanceKey, list[Acceptance]],
) -> Acceptance | None:
    sizes = (change.before, change.after) if change.kind in Change.SHIFTS else (None, None)
    case = (series.track.suite, series.track.environment, series.case_key)
    given = acceptances.get((*case, series.metric), []) + acceptances.get((*case, ""), [])
    # One acceptance covers one step, of about its own size: any other slowdown is an alert again.
    used = {each.acceptance_id for each in others if not each.withdrawn}
    unused = [each for each in given if each.pk not in used]
    return next((a for a in unused if covers(a, *sizes, min_share=1 / MAX_SIZE_FACTOR)), None)


def _apply_floor(change: Change, start: Change | None, policy: Policy) -> Change | None:
    """Steps under the floor add up from `start`. Returns where the next step's sum starts."""
    before, after = change.own_before or 0.0, change.after or 0.0
    if abs(after - before) >= policy.floor(before):
        return None
    origin = (start.own_before or 0.0) if start else before
    if start is None or (after > origin) != start.rising:
        start, origin = change, before
    if change.rising == start.rising and abs(after - origin) >= policy.floor(origin):
        change.last_good_id, change.before = start.own_last_good_id, origin
        return None
    change.ignored = "below the floor"
    return start
