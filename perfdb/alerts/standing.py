"""An alert's size, rank and state, from its changes."""

import math
from collections.abc import Iterator, Sequence

from perfdb.alerts.models import Alert, Change, Proof, TrailEntry
from perfdb.alerts.sizes import DEFAULT_RATIO, as_fraction, change_ratio
from perfdb.alerts.suspects import Places, Suspects


def update_standing(
    alert: Alert, members: Sequence[Change], suspects: Suspects, places: Places
) -> Iterator[TrailEntry]:
    """Change the alert, unsaved, and yield the lines that this adds to its audit trail."""
    is_new = alert.breadth == 0
    if not members:
        if not alert.withdrawn:
            merged = f"merged into alert {alert.merged_into_id}" if alert.merged_into_id else ""
            reason = merged or (alert.worst.ignored if alert.worst else "")
            yield TrailEntry(alert=alert, kind=TrailEntry.Kind.WITHDRAWN, text=reason)
        alert.withdrawn = True
        return
    if alert.withdrawn and not is_new:
        yield TrailEntry(alert=alert, kind=TrailEntry.Kind.RESTORED)
    former = places.between(alert.last_good_id, alert.first_bad_id) if not is_new else suspects
    if is_closed(alert.state, alert.decision) and _only_widens(former, suspects):
        suspects = former
    if str(former) != str(suspects):
        yield TrailEntry(alert=alert, kind=TrailEntry.Kind.RANGE, text=str(suspects))
    alert.withdrawn, alert.merged_into = False, None
    alert.last_good_id = suspects.good.id if suspects.good else None
    alert.first_bad_id = suspects.bad.id

    left = [change for change in members if not change.recovered]
    alert.worst = max(left or members, key=lambda c: (c.kind in Change.SHIFTS, change_ratio(c)))
    alert.size = as_fraction(alert.worst, alert.worst.after) or DEFAULT_RATIO - 1
    alert.breadth = len({change.series_id for change in members})
    alert.recovered = alert.breadth - len({change.series_id for change in left})
    # Both grow slowly, so that neither one wild series nor a thousand faint ones tops the list.
    weight = math.log1p(100 * (change_ratio(alert.worst) - 1))
    alert.rank = weight * (1 + math.log10(alert.breadth))
    yield from follow_outcome(alert, left)


def is_closed(state: str | None, decision: str | None) -> bool:
    """Fixed, or closed by a person. An experiment's or the gate's verdict follows the range."""
    return state == Alert.State.FIXED or decision not in (None, *Alert.UNRESOLVED)


def _only_widens(former: Suspects, suspects: Suspects) -> bool:
    """As when the series that placed the step best is withdrawn, rather than one of its runs."""
    included = all(place and not place.exclusion for place in former)
    return included and former.shared_with(suspects) == former


def follow_outcome(alert: Alert, left: Sequence[Change]) -> Iterator[TrailEntry]:
    """Only a new outcome moves the state, so a person who reopens an alert is not overruled."""
    acceptance = left[0].acceptance if left and all(c.acceptance_id for c in left) else None
    if not left:
        outcome, why = Alert.State.FIXED, "every series has recovered"
    elif acceptance:
        outcome, why = Alert.State.ACCEPTED, f"{acceptance.actor}, at the gate: {acceptance.reason}"
    elif alert.proof == Proof.NOT_REPRODUCED:
        outcome, why = Alert.State.FALSE_ALARM, "an experiment did not reproduce it"
    else:
        outcome, why = Alert.State.OPEN, "it holds a regression that is neither over nor accepted"
    if outcome == alert.outcome:
        return
    alert.outcome = outcome
    state = alert.decision if outcome == Alert.State.OPEN else outcome
    if alert.decision in Alert.UNRESOLVED and state != alert.state:
        alert.state = state
        yield TrailEntry(
            alert=alert, kind=TrailEntry.Kind.STATE, text=f"{alert.get_state_display()}: {why}"
        )
