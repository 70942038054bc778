"""Merging and archiving series, with their changes and alerts."""

from django.db.models import Q

from perfdb.alerts.models import Change
from perfdb.alerts.save_changes import save_changes
from perfdb.projects.locks import locked
from perfdb.results.merge_series import move_results
from perfdb.results.models import Series
from perfdb.results.stale_verdicts import mark_stale


def merge_series(old: Series, new: Series) -> None:
    """Continue `old`'s history, alerts and triage under `new`'s name."""
    with locked(new.track.project_id):
        move_results(old, new)
        Change.objects.filter(series=old).update(series=new)


def set_archived(series: Series, archived: bool, actor: str) -> None:
    """An archived series leaves the lists and its alerts, and the gate does not miss it."""
    with locked(series.track.project_id) as project:
        # Restored by hand, it keeps `ended`, so that the next import does not archive it again.
        series.ended = series.ended and not (archived and not series.archived)
        series.archived = archived
        series.save(update_fields=["archived", "ended"])
        save_changes(project, [], {series.pk}, announce=False, actor=actor)
        mark_stale(Q(project=project, run__track__suite=series.track.suite))
