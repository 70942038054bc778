"""Reads as much of each series' history as the detector needs after new runs, and no more."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np
from django.db.models import Q, QuerySet
from numpy.typing import NDArray

from perfdb.results.branch_lineage import Lineage, Lineages, LineageWindow, read_lineage_windows
from perfdb.results.bulk import among, fetch_rows
from perfdb.results.commit_order import earlier_than
from perfdb.results.match_series import SeriesMatcher, SeriesRef, series_of_tracks
from perfdb.results.matrix import PACKED, MatrixReader, Packed, to_matrix
from perfdb.results.models import NEWEST_FIRST, Run, Track
from perfdb.results.older_runs import RecentHistory, find_older_runs
from perfdb.results.packing import Floats
from perfdb.stats.detection import Tail, Window, rewind

PAGE = 256
# Series are read in groups, so that one group's matrix stays near 64 MB.
MAX_CELLS = 8_000_000
# As many as the detector reads before the points that it answers for.
INHERITED_RUNS = 64


class RunRef(NamedTuple):
    """A run, as a place in its history. These sort in history order."""

    position: int
    started_at: datetime
    id: int
    imported: bool
    failure_count: int
    hardware: str


class SeriesWindow(NamedTuple):
    series_id: int
    tail: Tail
    columns: NDArray[np.intp]
    """For each value, its run's place in `SuiteWindow.refs`."""
    inherited: int = 0
    """How many of the first values are from the branches that this one grew out of."""

    @property
    def points(self) -> int:
        """In its whole history, with the inherited ones."""
        return self.tail.window.start + len(self.columns)


@dataclass
class SuiteWindow:
    refs: list[RunRef]
    """Oldest first."""
    series: list[SeriesWindow]
    values: Floats
    """A row for each series and a column for each run, with NaN for gaps. A series' tail holds
    `values[row, series.columns]`, and its row may have further values before those."""
    inherited: int = 0
    """How many of the first runs are runs of the branches that this one grew out of."""


def read_history_windows(
    track: Track, pending: Sequence[RunRef], points: dict[int, int], *, whole: bool
) -> Iterator[SuiteWindow]:
    """`points` gives the series to read, each with its own points before the pending runs.

    Runs that arrived after `pending` was listed are left for the next analysis.
    """
    new_ids = [ref.id for ref in pending]
    runs = Run.objects.filter(
        Q(analyzed=True) | Q(among("id", new_ids)), track=track, exclusion=None
    )
    first = None if whole else min(pending)
    later = runs.filter(~earlier_than(first[:3]), position__gte=first.position) if first else runs
    depth = later.count()
    at_once = max(MAX_CELLS // (depth + 2 * PAGE), 1)
    ids = sorted(points)
    inheritance = InheritedHistory(track)
    for start in range(0, len(ids), at_once):
        group = ids[start : start + at_once]
        earlier = np.array([0 if whole else points[series_id] for series_id in group])
        history = _read_group(runs, group, earlier, None if whole else set(new_ids), depth)
        yield _with_inherited(history, inheritance)


def _read_group(
    runs: QuerySet[Run], ids: list[int], earlier: NDArray[np.int_], new: set[int] | None, depth: int
) -> SuiteWindow:
    """`depth` runs, from the newest back, are new or have had a new one put before them."""
    refs: list[RunRef] = []
    blocks: list[Floats] = []
    have = np.zeros(len(ids), dtype=int)

    def read(count: int) -> bool:
        """Read `count` more runs, and say whether there were as many."""
        while count > 0:
            page = runs.filter(earlier_than(refs[-1][:3])) if refs else runs
            fields = (*RunRef._fields, *PACKED)
            rows = fetch_rows(page.order_by(*NEWEST_FIRST).values_list(*fields)[: min(count, PAGE)])
            refs.extend(RunRef._make(row[:-2]) for row in rows)
            blocks.append(to_matrix([row[-2:] for row in rows], ids))
            have[:] += np.isfinite(blocks[-1]).sum(axis=1)
            if len(rows) < min(count, PAGE):
                return False
            count -= PAGE
        return True

    more = read(depth)
    is_new = np.array([new is None or ref.id in new for ref in refs], dtype=bool)
    touched = np.hstack([np.empty((len(ids), 0)), *blocks])
    totals = earlier + np.isfinite(touched[:, is_new]).sum(axis=1)
    windows = [rewind(max(first_new, 0)) for first_new in (totals - have).tolist()]
    needs = totals - [window.start for window in windows]
    rounds = 0
    while more and (short := int((needs - have).max())) > 0:
        # A series that only some runs measure needs more runs than points.
        more = read(short if rounds == 0 else PAGE)
        rounds += 1

    matrix = np.ascontiguousarray(np.hstack([touched[:, :0], *blocks])[:, ::-1])
    measured, every = np.isfinite(matrix), np.arange(matrix.shape[1])
    series = []
    for series_id, row, mask, has_gaps, window, need in zip(
        ids,
        matrix,
        measured,
        (~measured.all(axis=1)).tolist(),
        windows,
        needs.tolist(),
        strict=True,
    ):
        positions = np.flatnonzero(mask) if has_gaps else every
        last = slice(max(len(positions) - need, 0), None)
        values = row[positions[last]] if has_gaps else row[last]
        series.append(SeriesWindow(series_id, Tail(values, window), positions[last]))
    return SuiteWindow(refs[::-1], series, matrix)


def _with_inherited(history: SuiteWindow, inheritance: "InheritedHistory") -> SuiteWindow:
    """Put inherited points before each tail that reaches back to its series' start.

    They lie before `window.settled`, so the detector learns from them but finds no change in them:
    that is for the branch that they belong to.
    """
    young = [len(each.columns) > 0 and each.tail.window.start == 0 for each in history.series]
    if not any(young):
        return history
    runs, earlier = inheritance.read([each.series_id for each in history.series])
    if not np.isfinite(earlier[young]).any():
        return history
    matrix = np.hstack([earlier, history.values])
    series = []
    for own, is_young, row in zip(history.series, young, matrix, strict=True):
        added = np.flatnonzero(np.isfinite(row[: len(runs) if is_young else 0]))
        positions = np.concatenate([added, own.columns + len(runs)])
        window = Window(own.tail.window.start, own.tail.window.settled + len(added))
        tail = Tail(row[positions], window)
        series.append(SeriesWindow(own.series_id, tail, positions, len(added)))
    return SuiteWindow([*runs, *history.refs], series, matrix, len(runs))


class InheritedHistory:
    """The points that a young branch's series start from: those of the branches that it grew out
    of. Nothing is read until it is asked for, as a long history has no need of it."""

    def __init__(self, track: Track) -> None:
        self.track = track

    def read(self, series_ids: list[int]) -> tuple[list[RunRef], Floats]:
        """The inherited runs, oldest first, and these series' values in them."""
        if not self._lineage:
            return [], np.empty((len(series_ids), 0))
        own, matcher = self._series
        names = matcher.names(own[pk] for pk in series_ids)
        rows = {name: row for row, name in enumerate(dict.fromkeys(names))}
        reader = MatrixReader(matcher.rows_by_id(list(rows), []), len(rows))
        recent = {run.id: packed for run, packed in self._recent}
        window = LineageWindow(self._lineage, INHERITED_RUNS)
        (older,) = find_older_runs([RecentHistory(window, recent, reader)])
        runs = self._load(older) + self._recent
        values, _ = reader.read([packed for _, packed in runs])
        return [run for run, _ in runs], values[[rows[name] for name in names]]

    @cached_property
    def _lineage(self) -> Lineage:
        return Lineages(self.track.project, [self.track.suite]).of_track(self.track)[1:]

    @cached_property
    def _series(self) -> tuple[dict[int, SeriesRef], SeriesMatcher]:
        tracks = list(dict.fromkeys([self.track.pk, *(part.track for part in self._lineage)]))
        found = series_of_tracks(tracks)
        matcher = SeriesMatcher([series for track in tracks for series in found[track]])
        return {series.id: series for series in found[self.track.pk]}, matcher

    @cached_property
    def _recent(self) -> list[tuple[RunRef, Packed]]:
        (ids,) = read_lineage_windows([LineageWindow(self._lineage, INHERITED_RUNS)])
        return self._load(set(ids))

    def _load(self, ids: set[int]) -> list[tuple[RunRef, Packed]]:
        rows = fetch_rows(
            Run.objects.filter(among("id", ids)).values_list(*RunRef._fields, *PACKED)
        )
        return [(RunRef._make(row[:-2]), row[-2:]) for row in sorted(rows, key=lambda r: r[:3])]
