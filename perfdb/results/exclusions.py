"""Taking runs out of their histories, and putting them back."""

from collections.abc import Sequence

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce

from perfdb.measure.errors import InvalidInput
from perfdb.projects.locks import locked
from perfdb.projects.models import Project
from perfdb.results.bulk import among
from perfdb.results.models import Exclusion, Run, Track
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
        reanalyze_with_descendants(runs)
        runs.update(exclusion=exclusion)
    return exclusion


def undo_exclusion(exclusion: Exclusion) -> None:
    with locked(exclusion.project_id) as project:
        reanalyze_with_descendants(exclusion.runs.all())
        exclusion.delete()
        _apply_remaining(project)


def restore_runs(project: Project, run_ids: Sequence[int]) -> None:
    """Take some runs out of the exclusions that rewrites made. Hold the project's lock."""
    runs = Run.objects.filter(among("id", run_ids))
    reanalyze_with_descendants(runs)
    for exclusion in project.exclusions.filter(pk__in=runs.values("exclusion")):
        exclusion.run_ids = sorted(set(exclusion.run_ids) - set(run_ids))
        if exclusion.run_ids:
            exclusion.save(update_fields=["run_ids"])
        else:
            exclusion.delete()
    runs.update(exclusion=None)
    _apply_remaining(project)


def reanalyze_with_descendants(runs: QuerySet[Run]) -> None:
    """Their tracks, and those of other branches, which may have inherited the runs."""
    own = Track.objects.filter(among("id", set(runs.values_list("track", flat=True).distinct())))
    alike = own.exclude(branch="").filter(
        project=OuterRef("project"), suite=OuterRef("suite"), environment=OuterRef("environment")
    )
    tracks = Track.objects.filter(Exists(alike), project__in=own.values("project"))
    reanalyze(tracks.exclude(branch="").values_list("id", flat=True))


def _apply_remaining(project: Project) -> None:
    """A run that two exclusions cover is held by one of them, and now passes to the other."""
    for other in project.exclusions.all():
        _covered(other).update(exclusion=other)


def exclude_late_arrivals(project: Project, runs: Sequence[Run]) -> None:
    """Runs that were measured in an excluded period stay out, however late they are posted."""
    earliest = min(run.started_at for run in runs)
    exclusions = project.exclusions.alias(end=Coalesce("until", "created_at"))
    for exclusion in exclusions.filter(rewritten=False, end__gte=earliest):
        late = _covered(exclusion).filter(among("id", [run.pk for run in runs]))
        late.update(exclusion=exclusion)


def _covered(exclusion: Exclusion) -> QuerySet[Run]:
    if exclusion.rewritten:
        return Run.objects.filter(among("id", exclusion.run_ids), exclusion=None)
    conditions = [
        Q(hostname__iexact=exclusion.hostname) if exclusion.hostname else Q(),
        Q(started_at__gte=exclusion.since) if exclusion.since else Q(),
        # With no end it ends now: a host that has been repaired must not stay out unnoticed.
        Q(started_at__lte=exclusion.until or exclusion.created_at),
        among("id", exclusion.run_ids) if exclusion.run_ids else Q(),
    ]
    return Run.objects.filter(*conditions, project=exclusion.project_id, exclusion=None)
