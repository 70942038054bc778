"""Looks past the recent history for series that few runs measure, such as nightly benchmarks."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from django.db.models import Subquery
from numpy.typing import NDArray

from perfdb.results.branch_lineage import LineageWindow, read_lineage_windows
from perfdb.results.bulk import among, fetch_rows
from perfdb.results.matrix import MatrixReader, Packed
from perfdb.results.models import Result, Run, RunValues

# Enough values to learn a series' noise from.
MIN_VALUES = 20
# Runs that are looked through. Only their lists of series are read, at a few bytes each.
MAX_SEARCHED = 5_000
# Past this many older runs, one is added only for a series that has no value yet.
MAX_ADDED = 100


class RecentHistory(NamedTuple):
    """A lineage's last runs, by id and oldest first. Some rows may have few values in them."""

    window: LineageWindow | None
    recent: dict[int, Packed]
    reader: MatrixReader


def find_older_runs(recents: Sequence[RecentHistory]) -> list[set[int]]:
    """For each, the ids of the nearest older runs that measured its rows with few values."""
    found: list[set[int]] = [set() for _ in recents]
    counts, windows, series = {}, [], []
    for place, (window, recent, reader) in enumerate(recents):
        if window is None or len(recent) < window.length:
            continue
        have = np.zeros(reader.row_count, np.intp)
        for id_list, runs in Counter(bytes(ids) for ids, _ in recent.values()).items():
            have[reader.rows_in(id_list)] += runs
        if (have < MIN_VALUES).any():
            counts[place] = have
            windows.append(window._replace(length=MAX_SEARCHED))
            series += reader.series_ids(have < MIN_VALUES)
    if not counts:
        return found
    # Most series with few values are simply new, and have none in any older run.
    seen = {pk for place in counts for pk in recents[place].recent}
    firsts = Run.objects.filter(among("id", [next(iter(recents[at].recent)) for at in counts]))
    start = Subquery(firsts.order_by("-position").values("position")[:1])
    results = Result.objects.filter(among("series", series), run__position__lte=start)
    if not results.exclude(among("run", seen)).exists():
        return found

    lines = read_lineage_windows(windows)
    packed = RunValues.objects.filter(among("run", set().union(*lines) - seen))
    id_lists = dict(fetch_rows(packed.values_list("run", "series_ids")))
    for (place, have), line in zip(counts.items(), lines, strict=True):
        older = [(pk, bytes(id_lists[pk])) for pk in reversed(line) if pk in id_lists]
        found[place] = _pick(older, have, recents[place].reader)
    return found


def _pick(older: list[tuple[int, bytes]], have: NDArray[np.intp], reader: MatrixReader) -> set[int]:
    picked: set[int] = set()
    exhausted = set()
    for pk, id_list in older:
        if id_list in exhausted:
            continue
        rows = reader.rows_in(id_list)
        if (have[rows] < (MIN_VALUES if len(picked) < MAX_ADDED else 1)).any():
            picked.add(pk)
            have[rows] += 1
        else:
            exhausted.add(id_list)
    return picked
