"""Moves stored runs into a branch's history, with all that they hold. Hold the project's lock."""

from collections import defaultdict
from typing import Any, cast

from django.db.models import QuerySet

from perfdb.measure.document import RunDocument
from perfdb.measure.measurements import Measurement
from perfdb.projects.models import Project
from perfdb.results import series_cache
from perfdb.results.assign_series import assign_series, delete_unused_series
from perfdb.results.bulk import among, batched, fetch_rows, insert_rows, save_all
from perfdb.results.force_pushes import follow_rewrites
from perfdb.results.models import (
    HISTORY_ORDER,
    CandidateVerdict,
    Result,
    Run,
    RunDetail,
    RunValues,
    Series,
    Track,
)
from perfdb.results.packing import pack_values, unpack_floats, unpack_ids
from perfdb.results.parsed_run import ParsedRun
from perfdb.results.reanalysis import reanalyze
from perfdb.results.tracks import get_or_create_tracks

# Bounds the memory that results and their samples take on the way.
MAX_RESULTS_AT_ONCE = 50_000
# As many as a run document may list.
MAX_ANCESTORS = 1_000


def move_runs(project: Project, runs: QuerySet[Run]) -> None:
    """Each goes to the history of the branch that it names. They count as imported, so that
    nobody is emailed about the old steps in them."""
    groups: dict[tuple[Track, str], list[Run]] = defaultdict(list)
    for run in runs.select_related("track").order_by(*HISTORY_ORDER):
        groups[run.track, run.branch].append(run)
    names = [(source.suite, source.environment, branch) for source, branch in groups]
    targets = get_or_create_tracks(project, names)
    for ((source, _), members), target in zip(groups.items(), targets, strict=True):
        left: set[int] = set()
        for batch in batched(members, lambda run: run.result_count, MAX_RESULTS_AT_ONCE):
            left |= move_run_results(project, batch, target).keys()
        _keep_base_as_ancestor(members[0])
        moved = Run.objects.filter(among("id", [run.pk for run in members]))
        CandidateVerdict.objects.filter(run__in=moved).delete()
        moved.update(track=target, base="", analyzed=False)
        delete_unused_series(
            source.pk, left - set(moved.values_list("experiments__series", flat=True))
        )
        series_cache.clear([source.pk, target.pk])
        reanalyze([source.pk, target.pk])
    # Before they count as imported, since no force-push is looked for in an import.
    for target in {each.branch: each for each in targets}.values():
        target.refresh_from_db()
        follow_rewrites(target, [])
    ids = [run.pk for members in groups.values() for run in members]
    Run.objects.filter(among("id", ids)).update(imported=True)


def _keep_base_as_ancestor(first: Run) -> None:
    """It shows which runs of other branches the history inherits."""
    if first.base:
        ancestors = [first.base, *first.detail.base_ancestors][:MAX_ANCESTORS]
        RunDetail.objects.filter(run=first).update(base_ancestors=ancestors)


def move_run_results(project: Project, runs: list[Run], target: Track) -> dict[int, int]:
    """Returns, for each series that they were in, the one that they are in now."""
    packed = RunValues.objects.in_bulk([run.pk for run in runs])
    old_ids = {run.pk: tuple(unpack_ids(packed[run.pk].series_ids).tolist()) for run in runs}
    left = {pk for ids in old_ids.values() for pk in ids}
    series = {each.pk: each for each in Series.objects.filter(among("id", left))}
    # Runs nearly always repeat their series, so one stands for all that have the same.
    examples = {old_ids[run.pk]: run for run in runs}
    parsed_runs = {ids: _parse(run, [series[pk] for pk in ids]) for ids, run in examples.items()}
    target.refresh_from_db()
    series_cache.clear([target.pk])
    assign_series(project, [target] * len(parsed_runs), list(parsed_runs.values()))
    new_ids = {
        ids: {int(old): new for new, old in parsed.values.items()}
        for ids, parsed in parsed_runs.items()
    }

    results = Result.objects.filter(among("series", left), among("run", old_ids))
    stored = fetch_rows(results.values_list("series", "run", "value", "samples"))
    rows = [
        (new, run, *rest) for old, run, *rest in stored if (new := new_ids[old_ids[run]].get(old))
    ]
    results.delete()
    insert_rows(Result, rows)
    repacked = []
    for run in runs:
        ids = old_ids[run.pk]
        numbers = zip(ids, unpack_floats(packed[run.pk].numbers).tolist(), strict=True)
        values = {new_ids[ids][old]: value for old, value in numbers if old in new_ids[ids]}
        repacked.append(RunValues(run_id=run.pk, **pack_values(values)))
        # The history has merged two series that this run measured both of.
        if len(values) < run.result_count:
            Run.objects.filter(pk=run.pk).update(result_count=len(values))
    save_all(repacked)
    return {old: new for own in new_ids.values() for old, new in own.items()}


def _parse(run: Run, series: list[Series]) -> ParsedRun:
    """Each value is its old series' id, so that assigning series tells where each one goes."""
    measurements = [
        Measurement(s.name, s.params, s.version, s.metric, s.unit, cast(Any, s.better), s.pk, [])
        for s in series
    ]
    return ParsedRun(RunDocument([]), run.started_at, measurements, f"run {run.pk}", [])
