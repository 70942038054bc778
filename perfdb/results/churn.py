"""Notices names and environments that are new in every run.

It looks only after an upload that created series, and at a bounded number of runs and series.
"""

from collections.abc import Sequence

import numpy as np
from django.db.models import Count, Exists, Max, OuterRef, QuerySet, Subquery

from perfdb.projects.models import Project
from perfdb.results.bulk import among
from perfdb.results.changing_words import (
    MIN_COUNTER_RUNS,
    MIN_RUNS,
    NAME,
    Sighting,
    changing_parts,
    churns,
    common_pattern,
    recurring_cases,
)
from perfdb.results.models import Churn, Result, Run, RunValues, Series
from perfdb.results.packing import unpack_ids

# Enough for three runs of each of eight shards.
RECENT_RUNS = 24
SERIES_PER_RUN = 100
RECENT_ENVIRONMENTS = 8
MAX_TRACKS = 10
MAX_WARNINGS = 5
EXAMPLE_CHARS = 120
# A warning ends when this many of its suite's runs have not shown it.
QUIET_RUNS = 10

ADVICE: dict[str, str] = {
    Churn.Kind.KEY: "keep it the same, or have a maintainer take it out of the key in Settings, "
    "Series keys",
    Churn.Kind.ENVIRONMENT: "name a class of hardware and not a runner, or have a maintainer merge "
    "them by a pattern in Settings, Environments",
}


def note_churn(project: Project, runs: Sequence[Run]) -> list[str]:
    """These stored runs created series. Returns what to tell. Hold the project's lock."""
    newest = {run.track_id: run for run in runs if run.track.has_history}
    found = {
        (each.suite, each.kind, each.param): each
        for run in list(newest.values())[-MAX_TRACKS:]
        for each in _find(run)
    }
    Churn.objects.bulk_create(
        found.values(),
        update_conflicts=True,
        unique_fields=["project", "suite", "kind", "param"],
        update_fields=["part", "example", "run"],
    )
    return [f"{each}; {ADVICE[each.kind]}" for each in found.values()]


def current_churn(project: Project) -> QuerySet[Churn]:
    later = Run.objects.filter(project=project, id__gt=OuterRef("run")).exclude(track__branch="")
    later = later.filter(track__suite=OuterRef("suite")).order_by("id")
    ended = Subquery(later.values("id")[QUIET_RUNS - 1 : QUIET_RUNS])
    return project.churn.alias(ended=ended).filter(ended__isnull=True)


def _find(run: Run) -> list[Churn]:
    recent = Run.objects.filter(project=run.project_id, track=run.track_id, id__lte=run.pk)
    newest = recent.order_by("-position", "-started_at", "-id").values_list("id", "commit")
    commits = dict(sorted(newest[:RECENT_RUNS]))
    about = {"project_id": run.project_id, "suite": run.track.suite, "run": run}
    if len(commits) >= MIN_RUNS and (parts := _changing_parts(run, commits)):
        return [
            Churn(kind=Churn.Kind.KEY, param=param, part=part, example=example, **about)
            for param, part, example in parts
        ]
    if len(commits) == 1 and (pattern := _environment_pattern(run)):
        example = run.track.environment
        return [Churn(kind=Churn.Kind.ENVIRONMENT, part=pattern, example=example, **about)]
    return []


def _changing_parts(run: Run, commits: dict[int, str]) -> list[tuple[str, str, str]]:
    packed = RunValues.objects.filter(among("run", commits)).values_list("run", "series_ids")
    ids = {pk: unpack_ids(stored) for pk, stored in packed}
    if run.pk not in ids:
        return []
    every, counts = np.unique(np.concatenate(list(ids.values())), return_counts=True)
    once = every[counts == 1]
    runs = {
        series: pk
        for pk, own in ids.items()
        for series in own[np.isin(own, once)][:SERIES_PER_RUN].tolist()
    }
    if len(set(runs.values())) < MIN_RUNS:
        return []
    shown = ids[run.pk][-10 * SERIES_PER_RUN :].tolist()
    # A series with a result from before these runs has a history.
    older = Exists(Result.objects.filter(series=OuterRef("pk"), run__lt=min(commits)))
    series = Series.objects.filter(among("id", {*runs, *shown})).annotate(older=older)
    sightings, measured = [], {}
    for pk, name, params, metric, version, has_older in series.values_list(
        "id", "name", "params", "metric", "version", "older"
    ):
        measured[pk] = f"{metric} {version}", params | {NAME: name}
        if pk in runs and not has_older:
            sightings.append(Sighting(pk, runs[pk], commits[runs[pk]], *measured[pk]))
    sightings.sort(key=lambda each: (each.run, each.series))
    recurring = recurring_cases(sightings)
    cases = [case for case in recurring if case[1][-1].run == run.pk]
    # With the cases of other shards.
    apart = {*shown, *(members[-1].series for _, members in recurring)}
    found = list(changing_parts(cases, [measured[pk] for pk in apart if pk in measured]))
    return [(param, part, text[:EXAMPLE_CHARS]) for param, part, text in found[:MAX_WARNINGS]]


def _environment_pattern(run: Run) -> str | None:
    """If the suite's newest environments each measured one commit, and were not used again."""
    track = run.track
    siblings = track.project.tracks.filter(suite=track.suite, branch=track.branch, id__lte=track.pk)
    newest = list(siblings.order_by("-id").values_list("id", flat=True)[:RECENT_ENVIRONMENTS])
    if len(newest) < MIN_RUNS:
        return None
    usage = Run.objects.filter(among("track", newest)).values("track", "track__environment")
    usage = usage.annotate(runs=Count("id"), commits=Count("commit", distinct=True))
    rows = usage.annotate(last=Max("commit")).order_by("track")
    once = [row for row in rows if row["runs"] == 1 or (row["last"] and row["commits"] == 1)]
    # The longest row of them that ends with this one, as the first few may be other machines.
    for start in range(len(once) - MIN_RUNS + 1):
        names = [row["track__environment"] for row in once[start:]]
        commits = [row["last"] for row in once[start:]]
        # Such as `fv-az12-345`: nothing in the name gives it away, but that there are so many.
        alike = len(set(commits)) >= MIN_COUNTER_RUNS and common_pattern(names).strip("*?")
        if alike or churns(names, commits):
            return common_pattern(names if alike else names[-MIN_RUNS:])
    return None
