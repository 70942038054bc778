"""Merging and renaming environments, and undoing that.

A run remembers the environment that it was uploaded under. Where it is filed follows from that
and from the merges in force, so an undo needs no record of what a merge moved.
"""

from collections import defaultdict
from collections.abc import Sequence

from django.utils import timezone

from perfdb.measure.document import RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.projects.locks import locked
from perfdb.projects.models import Project
from perfdb.results import series_cache
from perfdb.results.assign_series import delete_unused_series
from perfdb.results.bulk import among, batched
from perfdb.results.models import Churn, EnvironmentMerge, Run, Series, Track
from perfdb.results.move_runs import MAX_RESULTS_AT_ONCE, move_run_results
from perfdb.results.patterns import fits
from perfdb.results.reanalysis import reanalyze
from perfdb.results.tracks import get_or_create_tracks, is_history, suite_and_environment

IMPORT_ACTOR = "an import"


class Merges:
    """A project's merges that are in force."""

    def __init__(self, project: Project) -> None:
        in_force = project.environment_merges.filter(undone_at=None)
        rows = list(in_force.order_by("id").values_list("environment", "into", "is_pattern"))
        self.into = {name: into for name, into, is_pattern in rows if not is_pattern}
        self.patterns = {name: into for name, into, is_pattern in rows if is_pattern}
        self.targets = {into for _, into, _ in rows}

    def resolve(self, environment: str) -> str:
        """A pattern passes over the names that a merge gives, so that none leads in a circle."""
        if environment not in self.into and environment not in self.targets:
            found = (into for each, into in self.patterns.items() if fits(each, environment))
            environment = next(found, environment)
        for _ in self.into:
            if environment not in self.into:
                break
            environment = self.into[environment]
        return environment


def merge_environments(merge: EnvironmentMerge) -> EnvironmentMerge:
    """Into a name that has no runs yet, this is a rename. Later uploads follow it."""
    merge.environment, merge.into = merge.environment.strip(), merge.into.strip()
    with locked(merge.project_id) as project:
        merges = Merges(project)
        if into := (merges.into | merges.patterns).get(merge.environment):
            raise InvalidInput(f"it was merged into {into!r} already", "environment")
        exists = project.tracks.filter(environment=merge.environment).exists()
        merge.is_pattern = not exists and bool(set(merge.environment) & set("*?"))
        if not _sources(project, merge):
            raise InvalidInput("the project has no runs in this environment", "environment")
        if merge.into == merge.environment:
            raise InvalidInput("an environment cannot be merged into itself", "into")
        if merges.resolve(merge.into) == merge.environment:
            raise InvalidInput("it was merged into this one; undo that instead", "into")
        _apply(project, merge)
    return merge


def undo_merge(merge: EnvironmentMerge) -> None:
    """The row stays, so that an import does not merge the two again."""
    with locked(merge.project_id) as project:
        filed_under = Merges(project).resolve(merge.into)
        in_force = project.environment_merges.filter(pk=merge.pk, undone_at=None)
        if in_force.update(undone_at=timezone.now()):
            _refile(project, filed_under)


def continue_environments(project: Project, documents: Sequence[RunDocument]) -> list[str]:
    """Merge what imported runs say that they continue. Returns what to tell. Hold the lock."""
    pairs = {
        document.continues.strip(): suite_and_environment(document)[1]
        for document in documents
        if document.continues and document.continues.strip() and is_history(project, document)
    }
    if not pairs:
        return []
    decided = set(project.environment_merges.values_list("environment", flat=True))
    notes = []
    for old, new in pairs.items():
        if old not in decided and Merges(project).resolve(new) != old:
            merge = EnvironmentMerge(project=project, environment=old, into=new, actor=IMPORT_ACTOR)
            _apply(project, merge)
            notes.append(
                f"the environment {old!r} continues as {new!r}; the settings can undo that"
            )
    return notes


def _apply(project: Project, merge: EnvironmentMerge) -> None:
    sources = _sources(project, merge) if merge.is_pattern else [merge.environment]
    merge.save()
    for name in sources:
        own = Run.objects.filter(track__in=project.tracks.filter(environment=name))
        own.filter(uploaded_environment="").update(uploaded_environment=name)
        _refile(project, name)
    into = Merges(project).resolve(merge.into)
    project.acceptances.filter(among("environment", sources)).update(environment=into)
    project.churn.filter(among("example", sources), kind=Churn.Kind.ENVIRONMENT).delete()


def _sources(project: Project, merge: EnvironmentMerge) -> list[str]:
    """The environments with runs that it names, oldest first."""
    names = dict.fromkeys(project.tracks.order_by("id").values_list("environment", flat=True))
    if not merge.is_pattern:
        return [name for name in names if name == merge.environment]
    kept = Merges(project).targets | {merge.into}
    return [name for name in names if name not in kept and fits(merge.environment, name)]


def _refile(project: Project, environment: str) -> None:
    """Put each of this environment's runs where the merges in force say that it belongs."""
    merges = Merges(project)
    for track in project.tracks.filter(environment=environment):
        groups: dict[str, list[Run]] = defaultdict(list)
        for run in track.runs.order_by("id"):
            groups[merges.resolve(run.uploaded_environment or environment)].append(run)
        siblings = project.tracks.filter(suite=track.suite, branch=track.branch)
        whole = next(iter(groups), merges.resolve(environment)) if len(groups) < 2 else None
        if whole and not siblings.filter(environment=whole).exists():
            siblings.filter(pk=track.pk).update(environment=whole)
            reanalyze([track.pk])
            continue
        for name in groups.keys() - {environment}:
            (target,) = get_or_create_tracks(project, [(track.suite, name, track.branch)])
            _move(project, groups[name], track, target)
        if not track.runs.exists():
            track.delete()


def _move(project: Project, runs: list[Run], source: Track, target: Track) -> None:
    had = set(target.series.values_list("id", flat=True))
    new_ids: dict[int, int] = {}
    for batch in batched(runs, lambda run: run.result_count, MAX_RESULTS_AT_ONCE):
        new_ids |= move_run_results(project, batch, target)
    run_ids = [run.pk for run in runs]
    Run.objects.filter(among("id", run_ids)).update(track=target)
    # Changes take their alerts, and so the triage, with them.
    for series in Series.objects.filter(among("id", new_ids), changes__isnull=False).distinct():
        series.changes.filter(among("run", run_ids)).update(series=new_ids[series.pk])
    for run in Run.objects.filter(among("id", run_ids), experiments__isnull=False).distinct():
        for old in set(run.experiments.values_list("series", flat=True)) & new_ids.keys():
            run.experiments.filter(series=old).update(series=new_ids[old])
    created = {old: new for old, new in new_ids.items() if new not in had}
    by_hand = Series.objects.filter(among("id", created), archived=True, ended=False)
    archived = [created[pk] for pk in by_hand.values_list("id", flat=True)]
    Series.objects.filter(among("id", archived)).update(archived=True)
    _copy_old_names(new_ids, target)
    _delete_emptied(source, new_ids)
    series_cache.clear([source.pk, target.pk])
    reanalyze([source.pk, target.pk])


def _copy_old_names(new_ids: dict[int, int], target: Track) -> None:
    old_names = list(Series.objects.filter(among("merged_into", new_ids)))
    for each in old_names:
        each.pk, each.track, each.merged_into_id = None, target, new_ids[each.merged_into_id or 0]
    Series.objects.bulk_create(old_names, ignore_conflicts=True)
    Track.objects.filter(pk=target.pk).update(series_count=target.series.count())


def _delete_emptied(source: Track, moved: dict[int, int]) -> None:
    """An experiment may name a series of a history, though its run is a candidate."""
    asked = Run.objects.filter(among("experiments__series", moved), project=source.project_id)
    emptied = set(
        Series.objects.filter(among("id", moved), results=None).values_list("id", flat=True)
    )
    for run in asked.distinct():
        for old in set(run.experiments.values_list("series", flat=True)) & emptied:
            run.experiments.filter(series=old).update(series=moved[old])
    delete_unused_series(source.pk, moved)
