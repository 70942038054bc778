"""The alert state machine. `transition` alone writes an alert's state, trail lines and events.

An alert's `state` follows from a person's `decision` and from the `outcome` that the data gives.
"""

from collections.abc import Sequence
from copy import copy
from datetime import datetime
from typing import TypedDict, Unpack

from django.db import transaction

from perfdb.alerts.models import Alert, Change, Proof, TrailEntry
from perfdb.events.log import append_event

Kind, State = TrailEntry.Kind, Alert.State
TrailLine = tuple[TrailEntry.Kind, str]
TRIAGE_EVENTS: dict[str, str] = {Kind.ASSIGNEE: "triage.assigned", Kind.COMMENT: "triage.commented"}


class Inputs(TypedDict, total=False):
    decision: str
    proof: Proof | None
    proof_reason: str
    merged_into_id: int | None
    announce_at: datetime | None
    announced: bool


def transition(
    alert: Alert,
    lines: Sequence[TrailLine] = (),
    *,
    regressions: Sequence[Change] | None = None,
    actor: str = "",
    quiet: bool = False,
    resized: bool = False,
    **inputs: Unpack[Inputs],
) -> None:
    """Apply the inputs and save the whole alert, so load it under the project's lock.

    `lines` go into its trail. `regressions` are all that it holds, if they have changed. The events
    of a `quiet` transition are delivered to nobody. `resized` says that some of its regressions
    have other sizes, and that nothing else has changed.
    """
    old, lines = copy(alert), list(lines)
    for name, value in inputs.items():
        setattr(alert, name, value)
    if "decision" in inputs and alert.decision != alert.state:
        alert.state = alert.decision
        lines.insert(0, (Kind.STATE, alert.get_state_display()))
    if alert.proof and alert.proof != old.proof:
        lines.append((Kind.PROOF, f"{alert.get_proof_display()}: {alert.proof_reason}"))
    if alert.proof != old.proof and Proof.NOT_REPRODUCED in (old.proof, alert.proof):
        regressions = list(alert.changes.filter(is_regression=True))
    if regressions is not None:
        lines += _follow_data(alert, regressions)

    kinds = {kind for kind, _ in lines}
    events = [k.value for k in (Kind.OPENED, Kind.WITHDRAWN, Kind.RESTORED) if k in kinds]
    if Kind.STATE in kinds:
        events.append("reopened" if alert.state == State.OPEN else str(alert.state))
    if not events and (lines or regressions or resized or alert.announce_at != old.announce_at):
        events.append("updated")
    with transaction.atomic(savepoint=False):
        alert.save()
        entries = TrailEntry.objects.bulk_create(
            TrailEntry(alert=alert, kind=kind, actor=actor, text=text) for kind, text in lines
        )
        for name in events:
            append_event(alert.project_id, f"alert.{name}", alert=alert.pk, quiet=quiet)
        for entry in entries:
            if actor and entry.text and entry.kind in TRIAGE_EVENTS:
                about = {"alert": alert.pk, "trailentry": entry.pk}
                append_event(alert.project_id, TRIAGE_EVENTS[entry.kind], **about)


def outcome_of(alert: Alert, regressions: Sequence[Change]) -> tuple[str, str]:
    """The state that the data gives, and why."""
    ongoing = [change for change in regressions if not change.recovered]
    if not ongoing:
        return State.FIXED, "every series has recovered"
    if all(change.acceptance_id for change in ongoing) and (accepted := ongoing[0].acceptance):
        return State.ACCEPTED, f"{accepted.actor}, at the gate: {accepted.reason}"
    if alert.proof == Proof.NOT_REPRODUCED:
        return State.FALSE_ALARM, "an experiment did not reproduce it"
    return State.OPEN, "it holds a regression that is neither over nor accepted"


def is_closed(state: str | None, decision: str | None) -> bool:
    """Fixed, or closed by a person. An experiment's or the gate's verdict may still be undone."""
    return state == State.FIXED or decision not in (None, *Alert.UNRESOLVED)


def _follow_data(alert: Alert, regressions: Sequence[Change]) -> list[TrailLine]:
    was_withdrawn, alert.withdrawn = alert.withdrawn, not regressions
    if alert.withdrawn:
        merged = alert.merged_into_id and f"merged into alert {alert.merged_into_id}"
        reason = merged or (alert.worst and alert.worst.ignored) or ""
        return [] if was_withdrawn else [(Kind.WITHDRAWN, reason)]
    lines = [(Kind.RESTORED, "")] if was_withdrawn else []
    alert.merged_into = None
    outcome, reason = outcome_of(alert, regressions)
    state = alert.decision if outcome == State.OPEN else outcome
    # Only a new outcome moves the state, so that a person who reopens an alert is not overruled.
    if outcome != alert.outcome and alert.decision in Alert.UNRESOLVED and state != alert.state:
        alert.state = state
        lines.append((Kind.STATE, f"{alert.get_state_display()}: {reason}"))
    alert.outcome = outcome
    return lines
