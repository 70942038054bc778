"""Merging and archiving series, with their changes and alerts."""

from django.db.models import F, Q

from perfdb.alerts.models import Change
from perfdb.alerts.save_changes import save_changes
from perfdb.projects.locks import locked
from perfdb.results.bulk import among
from perfdb.results.merge_series import move_results, move_results_back
from perfdb.results.models import Failure, Series, Track
from perfdb.results.stale_verdicts import mark_stale


def merge_series(old: Series, new: Series) -> None:
    """Continue `old`'s history, alerts and triage under `new`'s name."""
    with locked(new.track.project_id):
        move_results(old, new)
        Change.objects.filter(series=old).update(series=new)


def undo_series_merge(old: Series) -> None:
    """Its changes go back with its results, and take their alerts and triage along."""
    with locked(old.track.project_id):
        new, run_ids = move_results_back(old)
        failed = Failure.objects.filter(run__track=old.track_id, case_key=old.case_key)
        own_failure = Q(kind=Change.Kind.FAILURE, run__in=failed.values("run"))
        changes = Change.objects.filter(series=new)
        changes.filter(among("run", run_ids)).update(series=old)
        if old.case_key != new.case_key:
            changes.filter(own_failure).update(series=old)


def set_archived(series: Series, archived: bool, actor: str) -> None:
    """An archived series leaves the lists and its alerts, and the gate does not miss it."""
    with locked(series.track.project_id) as project:
        # Restored by hand, it keeps `ended`, so that the next import does not archive it again.
        series.ended = series.ended and not (archived and not series.archived)
        series.archived = archived
        series.save(update_fields=["archived", "ended"])
        save_changes(project, [], {series.pk}, announce=False, actor=actor)
        mark_stale(Q(project=project, run__track__suite=series.track.suite))


def set_suite_archived(track: Track, archived: bool, actor: str) -> int:
    """All the series of a suite in one environment. Returns how many changed."""
    with locked(track.project_id) as project:
        changing = track.series.filter(merged_into=None, archived=not archived)
        ids = set(changing.values_list("id", flat=True))
        changing.update(archived=archived, ended=False if archived else F("ended"))
        save_changes(project, [], ids, announce=False, actor=actor)
        mark_stale(Q(project=project, run__track__suite=track.suite))
    return len(ids)
