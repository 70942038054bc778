"""Which of a series' changes are regressions, and which of those have since recovered."""

from collections.abc import Iterator, Sequence

from perfdb.alerts.models import Change
from perfdb.alerts.suspects import Places
from perfdb.measure.display import short_commit
from perfdb.results.gate.acceptance import LEEWAY, Name, covers
from perfdb.results.models import Acceptance, Rule, Series
from perfdb.results.rules import Policy, matches, policy_at

# What is left of a regression counts as nothing below this share of the old level.
NEGLIGIBLE = 0.01


def weigh(
    series: Series,
    changes: Sequence[Change],
    places: Places,
    rules: Sequence[Rule],
    acceptances: dict[Name, list[Acceptance]],
) -> None:
    """Fill in the weighed fields of all of one series' changes."""
    track = series.track
    names = (track.suite, series.name, series.case, series.metric)
    rules = [rule for rule in rules if matches(rule.pattern, *names)]
    standing = sorted((c for c in changes if not c.withdrawn), key=lambda c: places[c.run_id][:3])
    for change in changes:
        change.last_good_id, change.before = change.own_last_good_id, change.own_before
        change.counts, change.recovered, change.eased_to, change.ignored = False, False, None, ""
        if change.withdrawn and (place := places[change.first_bad_id]).rewritten:
            change.ignored = f"{track.branch} no longer holds {short_commit(place.commit)}"
        if change.brief and not series.archived and not places[change.run_id].exclusion:
            change.counts, change.recovered, change.eased_to = True, True, change.before

    start: Change | None = None
    for position, change in enumerate(standing):
        policy = policy_at(rules, places[change.run_id].started_at)
        later = standing[position + 1 :]
        if change.kind in Change.SHIFTS:
            change.worse = change.rising == (series.better == "lower") if series.better else None
            start = _apply_floor(change, start, policy)
            _find_recovery(change, [each for each in later if each.kind in Change.SHIFTS], policy)
        else:
            change.worse = change.rising
            change.recovered = any(each.kind == change.kind and not each.rising for each in later)
        # A mute stops new alerts. One that is open already stays for its sheriff.
        if policy.muted and change.alert_id is None:
            change.ignored = f"muted: {policy.muted}"
        change.counts = bool(change.worse and not change.ignored and not series.archived)
        if change.counts and change.alert_id is None:
            change.acceptance = _find_acceptance(series, change, changes, acceptances)


def _find_acceptance(
    series: Series,
    change: Change,
    others: Sequence[Change],
    acceptances: dict[Name, list[Acceptance]],
) -> Acceptance | None:
    sizes = (change.before, change.after) if change.kind in Change.SHIFTS else (None, None)
    case = (series.track.suite, series.track.environment, series.case_key)
    given = acceptances.get((*case, series.metric), []) + acceptances.get((*case, ""), [])
    # One leave excuses one step, of about its own size: any other slowdown is news again.
    used = {each.acceptance_id for each in others if not each.withdrawn}
    return next(
        (each for each in given if each.pk not in used and covers(each, *sizes, least=1 / LEEWAY)),
        None,
    )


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


def _find_recovery(change: Change, later: list[Change], policy: Policy) -> None:
    before, after = change.before or 0.0, change.after or 0.0
    sign = 1 if change.rising else -1
    returns = [
        (level, each)
        for level, each in _levels_since(change, later)
        if each.rising != change.rising
    ]
    if not change.worse or not returns:
        return
    level, best = min(returns, key=lambda each: sign * each[0])
    if sign * (level - after) >= 0:
        return
    change.eased_to = level
    doubt = sum(((each.own_high or 0.0) - (each.own_low or 0.0)) / 2 for each in (change, best))
    allowed = max(doubt, NEGLIGIBLE * abs(before), policy.floor(before))
    change.recovered = sign * (level - before) <= min(allowed, abs(after - before) / 2)


def _levels_since(change: Change, later: list[Change]) -> Iterator[tuple[float, Change]]:
    """The level after each later change: as it was found, and by the ratios of the steps.

    Levels that were found months apart can differ by a change in what the usual host is.
    """
    chained = change.after or 0.0
    for each in later:
        before, after = each.own_before or 0.0, each.after or 0.0
        chained = chained * after / before if min(chained, before, after) > 0 else after
        yield after, each
        yield chained, each
