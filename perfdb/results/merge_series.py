"""Joins the history of a renamed benchmark to that of its new name."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from django.db.models import Q

from perfdb.measure.errors import InvalidInput
from perfdb.measure.measurements import rescaled
from perfdb.results import series_cache
from perfdb.results.bulk import among, fetch_rows, insert_rows, save_all
from perfdb.results.models import MergedResult, Result, RunValues, Series, SeriesMerge, Summary
from perfdb.results.packing import pack_floats, pack_values, unpack_floats, unpack_values
from perfdb.results.reanalysis import reanalyze

RUNS_AT_ONCE = 200


def move_results(old: Series, new: Series) -> None:
    """Later uploads under the old name go to the new series too. Hold the project's lock.

    Where one run measured both, the new name's value is the point. The other stays in its run.
    """
    _check(old, new)
    shared = Result.objects.filter(series=new).values("run")
    moving = Result.objects.filter(series=old).exclude(run__in=shared)
    run_ids = list(moving.values_list("run", flat=True))
    if not run_ids and Result.objects.filter(series=old).exists():
        reason = "every run measured both, so this is no rename; archive the one that is not wanted"
        raise InvalidInput(reason, "into")
    _move(run_ids, old, new)
    merge = SeriesMerge.objects.create(series=old, into=new, better=old.better)
    MergedResult.objects.bulk_create(MergedResult(merge=merge, run_id=run) for run in run_ids)
    Series.objects.filter(Q(pk=old.pk) | Q(merged_into=old)).update(
        merged_into=new, better=new.better
    )
    Summary.objects.filter(series=old).delete()
    series_cache.clear([new.track_id])
    reanalyze([new.track_id])


def note_merged_results(runs: Sequence[tuple[int, list[int]]]) -> None:
    """For each new run's id, the merged series under whose names it measured."""
    merges = SeriesMerge.objects.filter(among("series", {pk for _, ids in runs for pk in ids}))
    found = dict(merges.values_list("series", "id"))
    MergedResult.objects.bulk_create(
        MergedResult(merge_id=found[pk], run_id=run)
        for run, ids in runs
        for pk in ids
        if pk in found
    )


def move_results_back(old: Series) -> tuple[Series, list[int]]:
    """Undo a merge. Returns the series that it had joined, and the runs that left that one.
    Hold the project's lock."""
    old.refresh_from_db()
    new, merge = old.merged_into, SeriesMerge.objects.filter(series=old).first()
    if new is None:
        raise InvalidInput("this series is not merged into another", "id")
    if merge is None or old.unit != new.unit:
        raise InvalidInput("there is no record of which results were this series' own", "id")
    if merge.into_id != new.pk:
        raise InvalidInput(f"first undo the later merge of series {merge.into_id}", "id")
    # The names that had been merged into this one go back to it.
    joined = dict(SeriesMerge.objects.filter(series__merged_into=new).values_list("series", "into"))
    family = {old.pk}
    while more := {pk for pk, into in joined.items() if into in family} - family:
        family |= more
    own = MergedResult.objects.filter(among("merge__series", family)).values("run")
    moving = Result.objects.filter(series=new, run__in=own)
    moving = moving.exclude(run__in=Result.objects.filter(series=old).values("run"))
    run_ids = list(moving.values_list("run", flat=True))
    _move(run_ids, new, old)
    Series.objects.filter(among("id", family)).update(merged_into=old, better=merge.better)
    Series.objects.filter(pk=old.pk).update(merged_into=None)
    merge.delete()
    series_cache.clear([new.track_id])
    reanalyze([new.track_id])
    return new, run_ids


def rewrite_results(joined: Mapping[int, int], scales: Mapping[int, float]) -> None:
    """Move many series' results to others, and multiply some. Both are by series id."""
    results = Result.objects.filter(among("series", {*joined, *scales}))
    run_ids = sorted(set(results.values_list("run", flat=True)))
    for start in range(0, len(run_ids), RUNS_AT_ONCE):
        chunk = run_ids[start : start + RUNS_AT_ONCE]
        own = results.filter(among("run", chunk))
        by_run = defaultdict(list)
        for series, run, *rest in fetch_rows(own.values_list("series", "run", "value", "samples")):
            by_run[run].append((series, *rest))
        own.delete()
        rows, repacked = [], []
        for packed in RunValues.objects.filter(among("run", chunk)):
            values = unpack_values(packed.series_ids, packed.numbers)
            for old, value, samples in by_run[packed.run_id]:
                new, scale = joined.get(old, old), scales.get(old, 1.0)
                # Where a run measured both, each value stays where it is.
                new, scale = (old, 1.0) if new != old and new in values else (new, scale)
                del values[old]
                values[new] = rescaled(value, scale)
                scaled = [rescaled(sample, scale) for sample in unpack_floats(samples).tolist()]
                rows.append((new, packed.run_id, values[new], pack_floats(scaled) or None))
            repacked.append(RunValues(run_id=packed.run_id, **pack_values(values)))
        insert_rows(Result, rows)
        save_all(repacked)


def _check(old: Series, new: Series) -> None:
    old.refresh_from_db()
    new.refresh_from_db()
    if old.pk == new.pk:
        raise InvalidInput("a series cannot be merged into itself", "into")
    if old.merged_into_id or new.merged_into_id:
        raise InvalidInput("one of the two has been merged already", "into")
    if new.archived and not old.archived:
        raise InvalidInput(
            "it is archived, so the history would be hidden; restore it first", "into"
        )
    if old.track_id != new.track_id:
        raise InvalidInput("both must have the same suite, environment and branch", "into")
    if old.unit != new.unit:
        raise InvalidInput(f"one is in {old.unit!r} and the other in {new.unit!r}", "into")


def _move(run_ids: list[int], source: Series, target: Series) -> None:
    for start in range(0, len(run_ids), RUNS_AT_ONCE):
        chunk = run_ids[start : start + RUNS_AT_ONCE]
        Result.objects.filter(series=source, run__in=chunk).update(series=target)
        packed = RunValues.objects.filter(run__in=chunk)
        save_all([_renamed(each, source, target) for each in packed])


def _renamed(packed: RunValues, old: Series, new: Series) -> RunValues:
    values = unpack_values(packed.series_ids, packed.numbers)
    values[new.pk] = values.pop(old.pk)
    return RunValues(run_id=packed.run_id, **pack_values(values))
