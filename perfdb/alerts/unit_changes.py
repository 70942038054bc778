"""A metric whose unit changed has a series for each unit, all with one key. Its failures belong to
the one that was measured last, and a value in any of the units ends them."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from django.db.models import Max

from perfdb.alerts.models import Change
from perfdb.results.bulk import among
from perfdb.results.models import Result, Series


def replaced_series(series_ids: Collection[int]) -> dict[int, tuple[int, datetime]]:
    """Those whose metric has since been measured in another unit, each with when it last was:
    a run's position and start."""
    if not series_ids:
        return {}
    given = Series.objects.filter(among("id", series_ids))
    rows = Series.objects.filter(track__in=given.values("track"), key__in=given.values("key"))
    by_key = defaultdict(list)
    for pk, track, key in rows.order_by("id").values_list("id", "track", "key"):
        by_key[track, key].append(pk)
    groups = [ids for ids in by_key.values() if len(ids) > 1]
    if not groups:
        return {}
    results = Result.objects.filter(
        among("series", [pk for ids in groups for pk in ids]), run__exclusion=None
    )
    ends = results.values_list("series").annotate(Max("run__position"), Max("run__started_at"))
    last = {pk: (position, started_at) for pk, position, started_at in ends}
    replaced: dict[int, tuple[int, datetime]] = {}
    for ids in groups:
        if measured := [pk for pk in ids if pk in last]:
            current = max(measured, key=lambda pk: (last[pk], pk))
            replaced |= {pk: last[current] for pk in ids if pk != current and pk in series_ids}
    return replaced


def replaced_while_failing(track_id: int) -> set[int]:
    """Series with an open failure, which no run of their own will end."""
    failures = Change.objects.filter(
        series__track=track_id, kind=Change.Kind.FAILURE, is_regression=True, recovered=False
    )
    return set(replaced_series(set(failures.values_list("series", flat=True))))
