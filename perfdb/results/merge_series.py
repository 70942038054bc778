"""Joins the history of a renamed benchmark to that of its new name."""

from collections import defaultdict
from collections.abc import Mapping

from django.db.models import Q

from perfdb.measure.errors import InvalidInput
from perfdb.measure.measurements import rescaled
from perfdb.results import series_cache
from perfdb.results.bulk import among, fetch_rows, insert_rows, save_all
from perfdb.results.models import Result, RunValues, Series, Summary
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
    for start in range(0, len(run_ids), RUNS_AT_ONCE):
        chunk = run_ids[start : start + RUNS_AT_ONCE]
        Result.objects.filter(series=old, run__in=chunk).update(series=new)
        save_all([_renamed(each, old, new) for each in RunValues.objects.filter(run__in=chunk)])
    Series.objects.filter(Q(pk=old.pk) | Q(merged_into=old)).update(
        merged_into=new, better=new.better
    )
    Summary.objects.filter(series=old).delete()
    series_cache.clear([new.track_id])
    reanalyze([new.track_id])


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
    if old.track_id != new.track_id:
        raise InvalidInput("both must have the same suite, environment and branch", "into")
    if old.unit != new.unit:
        raise InvalidInput(f"one is in {old.unit!r} and the other in {new.unit!r}", "into")


def _renamed(packed: RunValues, old: Series, new: Series) -> RunValues:
    values = unpack_values(packed.series_ids, packed.numbers)
    values[new.pk] = values.pop(old.pk)
    return RunValues(run_id=packed.run_id, **pack_values(values))
