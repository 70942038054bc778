"""Applies an analysis to the changes and alerts on record. Hold the project's lock."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import Q
from django.utils import timezone

from perfdb.alerts.classify_changes import classify_changes
from perfdb.alerts.detector_upgrade import is_changed_by_new_runs, last_old_run
from perfdb.alerts.grouping import Grouper
from perfdb.alerts.models import Alert, Change, Proof
from perfdb.alerts.owners import assign_to_owners
from perfdb.alerts.proof.workflow import follow
from perfdb.alerts.queries import HANDLED_BY_A_PERSON
from perfdb.alerts.reconcile import Edit
from perfdb.alerts.recovery import end_failures_in_old_units
from perfdb.alerts.size_and_rank import change_ratio
from perfdb.alerts.state import outcome_of, transition
from perfdb.alerts.suspect_ranges import RunPositions
from perfdb.projects.models import Project
from perfdb.results.bulk import among, save_all
from perfdb.results.gate.acceptance import live_acceptances
from perfdb.results.models import Series

Fields = dict[str, object]
SIZE_FIELDS = {"own_before", "before", "after", "own_low", "own_high", "best_level_since", "reason"}


def save_changes(
    project: Project, edits: Sequence[Edit], also: set[int], *, announce: bool, actor: str = ""
) -> None:
    """`also` holds the ids of series to classify again, though nothing new was found."""
    series_ids = also | {edit.series_id for edit in edits}
    if not series_ids:
        return
    stored = {change.pk: change for change in Change.objects.filter(among("series", series_ids))}
    as_loaded = {pk: _fields(change) for pk, change in stored.items()}
    created, to_announce, in_new_runs = [], [], []
    for edit in edits:
        change = stored[edit.change_id] if edit.change_id else Change(series_id=edit.series_id)
        change.withdrawn, change.transient = edit.detection is None, False
        for name, value in edit.detection._asdict().items() if edit.detection else ():
            setattr(change, name, value)
        created += [] if edit.change_id else [change]
        to_announce += [change] if announce and edit.announce else []
        in_new_runs += [change] if announce and not edit.in_old_runs else []
    _keep_known_spikes([stored[e.change_id] for e in edits if e.change_id and e.reverted])

    changes = [*stored.values(), *created]
    positions = RunPositions()
    positions.load(run for c in changes for run in (c.run_id, c.own_last_good_id, c.first_bad_id))
    by_series = defaultdict(list)
    for change in changes:
        by_series[change.series_id].append(change)
    rules = list(project.rules.all())
    acceptances = live_acceptances(project, timezone.now()) if announce else {}
    for series in Series.objects.filter(among("id", by_series)).select_related("track"):
        classify_changes(series, by_series[series.pk], positions, rules, acceptances)
        if not project.tracks_branch(series.track.branch):
            _ignore_untracked(series.track.branch, by_series[series.pk])
    end_failures_in_old_units(changes, positions)

    altered = [change for pk, change in stored.items() if _fields(change) != as_loaded[pk]]
    save_all(altered)
    Change.objects.bulk_create(created)
    # After runs were put in another order, a range can move though none of its ends has changed.
    affected = changes if also else altered + created
    last_old = last_old_run(project.pk)
    resized = {} if also else _only_resized(project, affected, as_loaded, last_old)
    affected = [change for change in affected if change.alert_id not in resized]
    grouper = Grouper(project, positions, {change.pk for change in to_announce}, last_old)
    groups, to_prove = grouper.regroup(affected), []
    announced_alerts = {change.alert_id for change in to_announce}
    for group in groups:
        alert, members = group.alert, group.members
        # Of an alert from before a detector upgrade, people hear only what new runs show.
        quiet = (
            bool(members)
            and alert.kind == Alert.Kind.REGRESSION
            and alert.first_bad_id <= last_old
            and alert.pk not in announced_alerts
            and not is_changed_by_new_runs(
                alert, outcome_of(alert, members)[0], changes, in_new_runs
            )
        )
        transition(
            alert,
            group.lines,
            regressions=members,
            actor=actor,
            quiet=quiet,
            announce_at=group.announce_at,
            merged_into_id=group.merged_into,
        )
        to_prove += [] if quiet else [alert]
    for pk in resized.keys() - {group.alert.pk for group in groups}:
        transition(resized[pk], resized=True)
        to_prove.append(resized[pk])
    assign_to_owners(project, [group.alert for group in groups])
    follow(project, to_prove)


def _only_resized(
    project: Project, changes: Sequence[Change], as_loaded: dict[int, Fields], last_old: int
) -> dict[int, Alert]:
    """By id, the alerts whose range, size and state these changes cannot have moved.

    Each new point shifts the levels of its series' recent changes a little. That is no reason to
    load all the changes of an alert that spans a hundred suites.
    """
    by_alert = defaultdict(list)
    for change in changes:
        by_alert[change.alert_id or 0].append(change)

    def is_minor(change: Change, alert: Alert) -> bool:
        moved = {name for name, _ in _fields(change).items() - as_loaded.get(change.pk, {}).items()}
        worst = alert.worst
        if worst is None or worst.pk == change.pk or not moved <= SIZE_FIELDS:
            return False
        return change.kind in Change.SHIFTS and change_ratio(change) < change_ratio(worst)

    alerts = project.alerts.filter(among("id", by_alert), first_bad__gt=last_old)
    return {
        alert.pk: alert
        for alert in alerts.select_related("worst")
        if all(is_minor(change, alert) for change in by_alert[alert.pk])
    }


def _keep_known_spikes(reverted: Sequence[Change]) -> None:
    """The detector withdraws a regression that is over within three runs, as a spike. If its alert
    was confirmed, announced or triaged, that alert must end as fixed instead of vanishing."""
    alerts = Alert.objects.filter(among("id", {each.alert_id or 0 for each in reverted}))
    known = alerts.filter(HANDLED_BY_A_PERSON | Q(proof=Proof.CONFIRMED) | Q(announced=True))
    known_ids = set(known.values_list("id", flat=True)) if reverted else set()
    for change in reverted:
        change.transient = change.is_regression and change.alert_id in known_ids


def _ignore_untracked(branch: str, changes: Sequence[Change]) -> None:
    """No run will come to end these regressions. Alerts that are closed stay as they are."""
    for change in (each for each in changes if each.is_regression):
        if change.alert is None or change.alert.state in Alert.UNRESOLVED:
            change.is_regression = False
            change.ignored = f"the branch {branch} is no longer tracked"


def _fields(change: Change) -> Fields:
    return {field.attname: getattr(change, field.attname) for field in Change._meta.concrete_fields}
