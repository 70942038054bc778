"""Joins the history of a renamed benchmark to that of its new name."""

from django.db.models import Q

from perfdb.measure.errors import InvalidInput
from perfdb.results import series_cache
from perfdb.results.bulk import save_all
from perfdb.results.models import Result, RunValues, Series, Summary
from perfdb.results.packing import pack_values, unpack_floats, unpack_ids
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
    ids, numbers = unpack_ids(packed.series_ids), unpack_floats(packed.numbers)
    values = dict(zip(ids.tolist(), numbers.tolist(), strict=True))
    values[new.pk] = values.pop(old.pk)
    return RunValues(run_id=packed.run_id, **pack_values(values))
