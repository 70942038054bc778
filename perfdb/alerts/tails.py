"""Reads as much of each series' history as the detector needs after new runs, and no more."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
from django.db.models import Q, QuerySet
from numpy.typing import NDArray

from perfdb.results.bulk import among, fetch_rows
from perfdb.results.matrix import PACKED, to_matrix
from perfdb.results.models import HISTORY_ORDER, NEWEST_FIRST, Run
from perfdb.results.ordering import earlier_than
from perfdb.results.packing import Floats
from perfdb.stats.detection import Tail, rewind

PAGE = 256
# Series are read in groups, so that one group's matrix stays near 64 MB.
MOST_CELLS = 8_000_000


class Stop(NamedTuple):
    """A run, as a place in its history. Stops sort in history order."""

    position: int
    started_at: datetime
    id: int
    imported: bool
    failure_count: int


class SeriesTail(NamedTuple):
    series_id: int
    tail: Tail
    stops: NDArray[np.intp]
    """For each value, its run's place in `Tails.stops`."""

    @property
    def points(self) -> int:
        return self.tail.window.start + len(self.stops)


@dataclass
class Tails:
    stops: list[Stop]
    series: list[SeriesTail]


def read_tails(
    track_id: int, pending: Sequence[Stop], points: dict[int, int], *, whole: bool
) -> Iterator[Tails]:
    """`points` gives the series to read, each with its number of points before the pending runs.

    Runs that arrived after `pending` was listed are left for the next analysis.
    """
    new_ids = [stop.id for stop in pending]
    runs = Run.objects.filter(
        Q(analyzed=True) | Q(among("id", new_ids)), track=track_id, exclusion=None
    )
    first = None if whole else min(pending)
    depth = (
        runs.filter(~earlier_than(first[:3]), position__gte=first.position) if first else runs
    ).count()
    at_once = max(MOST_CELLS // (depth + 2 * PAGE), 1)
    ids = sorted(points)
    for start in range(0, len(ids), at_once):
        group = ids[start : start + at_once]
        earlier = np.array([0 if whole else points[series_id] for series_id in group])
        yield _read_group(runs, group, earlier, None if whole else set(new_ids), depth)


def _read_group(
    runs: QuerySet[Run], ids: list[int], earlier: NDArray[np.int_], new: set[int] | None, depth: int
) -> Tails:
    """`depth` runs, from the newest back, are new or have had a new one put before them."""
    stops: list[Stop] = []
    blocks: list[Floats] = []
    have = np.zeros(len(ids), dtype=int)

    def read(count: int) -> bool:
        """Read `count` more runs, and say whether there were as many."""
        while count > 0:
            page = runs.filter(earlier_than(stops[-1][:3])) if stops else runs
            fields = (*HISTORY_ORDER, "imported", "failure_count", *PACKED)
            rows = fetch_rows(page.order_by(*NEWEST_FIRST).values_list(*fields)[: min(count, PAGE)])
            stops.extend(Stop._make(row[:5]) for row in rows)
            blocks.append(to_matrix([row[5:] for row in rows], ids))
            have[:] += np.isfinite(blocks[-1]).sum(axis=1)
            if len(rows) < min(count, PAGE):
                return False
            count -= PAGE
        return True

    more = read(depth)
    is_new = np.array([new is None or stop.id in new for stop in stops], dtype=bool)
    touched = np.hstack([np.empty((len(ids), 0)), *blocks])
    totals = earlier + np.isfinite(touched[:, is_new]).sum(axis=1)
    windows = [rewind(max(first_new, 0)) for first_new in (totals - have).tolist()]
    needs = totals - [window.start for window in windows]
    rounds = 0
    while more and (short := int((needs - have).max())) > 0:
        # A series that only some runs measure needs more runs than points.
        more = read(short if rounds == 0 else PAGE)
        rounds += 1

    matrix = np.hstack([touched[:, :0], *blocks])[:, ::-1]
    measured = np.isfinite(matrix)
    series = []
    for series_id, row, mask, window, need in zip(
        ids, matrix, measured, windows, needs.tolist(), strict=True
    ):
        places = np.flatnonzero(mask)
        places = places[max(len(places) - need, 0) :]
        series.append(SeriesTail(series_id, Tail(row[places], window), places))
    return Tails(stops[::-1], series)
