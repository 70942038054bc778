"""Applies an analysis to the changes and alerts on record. Hold the project's lock."""

from collections import defaultdict
from collections.abc import Sequence

from django.utils import timezone

from perfdb.alerts.brief import mark_brief
from perfdb.alerts.grouping import regroup
from perfdb.alerts.models import Alert, Change
from perfdb.alerts.proof.flow import follow
from perfdb.alerts.reconcile import Edit
from perfdb.alerts.suspects import Places
from perfdb.alerts.unit_changes import replaced_series
from perfdb.alerts.upgrade import last_old_run, moved_by_new_runs, outcomes
from perfdb.alerts.weighing import weigh
from perfdb.projects.models import Project
from perfdb.projects.wakeups import wake
from perfdb.queues.apps import DELIVER
from perfdb.results.bulk import among, save_all
from perfdb.results.gate.acceptance import by_name
from perfdb.results.models import Series


def record(project: Project, edits: Sequence[Edit], also: set[int], *, announce: bool) -> None:
    """`also` holds the ids of series that are to be weighed again though nothing new was found."""
    series_ids = also | {edit.series_id for edit in edits}
    if not series_ids:
        return
    stored = {change.pk: change for change in Change.objects.filter(among("series", series_ids))}
    as_loaded = {pk: _fields(change) for pk, change in stored.items()}
    created, news, in_new_runs = [], [], []
    for edit in edits:
        change = stored[edit.change_id] if edit.change_id else Change(series_id=edit.series_id)
        change.withdrawn, change.brief = edit.detection is None, False
        for name, value in edit.detection._asdict().items() if edit.detection else ():
            setattr(change, name, value)
        created += [] if edit.change_id else [change]
        news += [change] if announce and edit.newsworthy else []
        in_new_runs += [change] if announce and not edit.in_old_runs else []
    mark_brief([stored[edit.change_id] for edit in edits if edit.change_id and edit.reverted])

    changes = [*stored.values(), *created]
    places = Places()
    places.load(run for c in changes for run in (c.run_id, c.own_last_good_id, c.first_bad_id))
    by_series = defaultdict(list)
    for change in changes:
        by_series[change.series_id].append(change)
    rules = list(project.rules.all())
    acceptances = by_name(project, timezone.now()) if announce else {}
    for series in Series.objects.filter(among("id", by_series)).select_related("track"):
        weigh(series, by_series[series.pk], places, rules, acceptances)
        if not project.tracks_branch(series.track.branch):
            _ignore_untracked(series.track.branch, by_series[series.pk])
    failures = [c for c in changes if c.kind == Change.Kind.FAILURE and c.counts]
    replaced = replaced_series({change.series_id for change in failures if not change.recovered})
    for change in failures:
        if change.series_id in replaced and replaced[change.series_id] > places[change.run_id][:2]:
            change.recovered = True

    altered = [change for pk, change in stored.items() if _fields(change) != as_loaded[pk]]
    save_all(altered)
    Change.objects.bulk_create(created)
    # After runs were put in another order, a range can move though none of its ends has changed.
    affected = changes if also else altered + created
    last_old = last_old_run(project.pk)
    former = outcomes(changes) if last_old else {}
    alerts = regroup(project, affected, {change.pk for change in news}, places, last_old)
    if last_old:
        # An alert about runs from before the upgrade is followed up only for what new runs show.
        updated = moved_by_new_runs(changes, in_new_runs, former) | {c.alert_id for c in news}
        alerts = [a for a in alerts if a.pk in updated or not _is_old_regression(a, last_old)]
    _follow_up(project, alerts)


def _is_old_regression(alert: Alert, last_old: int) -> bool:
    standing = alert.kind == Alert.Kind.REGRESSION and not alert.withdrawn
    return standing and alert.first_bad_id <= last_old


def _follow_up(project: Project, alerts: Sequence[Alert]) -> None:
    due = [alert.pk for alert in alerts if alert.announce_at and not alert.withdrawn]
    Alert.objects.filter(among("id", due)).update(mail_due=True)
    follow(project, alerts)
    if due:
        wake(DELIVER)


def _ignore_untracked(branch: str, changes: Sequence[Change]) -> None:
    """No run will come to end these regressions. Alerts that are closed stay as they are."""
    for change in changes:
        if change.counts and (change.alert is None or change.alert.state in Alert.UNRESOLVED):
            change.counts, change.ignored = False, f"the branch {branch} is no longer tracked"


def _fields(change: Change) -> list[object]:
    return [getattr(change, field.attname) for field in Change._meta.concrete_fields]
