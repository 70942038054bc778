"""Taking runs out of their histories, and putting them back."""

from collections.abc import Sequence

from django.db.models import Q, QuerySet

from perfdb.measure.errors import InvalidInput
from perfdb.projects.locks import locked
from perfdb.projects.models import Project
from perfdb.projects.rows import where
from perfdb.results.bulk import among
from perfdb.results.models import Exclusion, Run
from perfdb.results.reanalysis import reanalyze


def exclude_runs(exclusion: Exclusion) -> Exclusion:
    """Save the exclusion, and apply it to the runs that meet all of its conditions."""
    if not (exclusion.hostname or exclusion.since or exclusion.until or exclusion.run_ids):
        raise InvalidInput("give a host name, a period or run ids", "hostname")
    with locked(exclusion.project_id):
        exclusion.save()
        runs = _covered(exclusion)
        if not runs.exists():
            raise InvalidInput("no run that is still included meets these conditions", "hostname")
        reanalyze(runs.values_list("track", flat=True).distinct())
        runs.update(exclusion=exclusion)
    return exclusion


def undo_exclusion(exclusion: Exclusion) -> None:
    with locked(exclusion.project_id) as project:
        reanalyze(exclusion.runs.values_list("track", flat=True).distinct())
        exclusion.delete()
        # A run that two exclusions cover is held by one of them, and now passes to the other.
        for other in project.exclusions.all():
            _covered(other).update(exclusion=other)


def exclude_late_arrivals(project: Project, runs: Sequence[Run]) -> None:
    """Runs that were measured in an excluded period stay out, however late they are posted."""
    earliest = min(run.started_at for run in runs)
    recent = "project_id = %s AND COALESCE(until, created_at) >= %s"
    for exclusion in where(Exclusion, recent, project.pk, earliest):
        _covered(exclusion).filter(among("id", [run.pk for run in runs])).update(
            exclusion=exclusion
        )


def _covered(exclusion: Exclusion) -> QuerySet[Run]:
    conditions = [
        Q(hostname__iexact=exclusion.hostname) if exclusion.hostname else Q(),
        Q(started_at__gte=exclusion.since) if exclusion.since else Q(),
        # With no end it ends now: a host that has been mended must not stay out unnoticed.
        Q(started_at__lte=exclusion.until or exclusion.created_at),
        among("id", exclusion.run_ids) if exclusion.run_ids else Q(),
    ]
    return Run.objects.filter(*conditions, project=exclusion.project_id, exclusion=None)
