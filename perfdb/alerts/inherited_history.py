"""The points that a young branch's series start from: those of the branches that it grew out of."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from perfdb.results.bulk import among, fetch_rows
from perfdb.results.lineage import Lineage, Lineages, LineageWindow, read_lineage_windows
from perfdb.results.match_series import SeriesMatcher, SeriesRef, series_of_tracks
from perfdb.results.matrix import PACKED, MatrixReader, Packed
from perfdb.results.models import Run, Track
from perfdb.results.older_runs import RecentHistory, find_older_runs
from perfdb.results.packing import Floats

# As many as the detector reads before the points that it answers for.
INHERITED_RUNS = 64


class InheritedHistory:
    """Nothing is read until it is asked for, as a long history has no need of it."""

    def __init__(self, track: Track, fields: Sequence[str]) -> None:
        """`fields` are those to read of each run, and begin with the history order."""
        self.track, self.fields = track, fields

    def read(self, series_ids: list[int]) -> tuple[list[tuple[Any, ...]], Floats]:
        """The inherited runs, oldest first, and these series' values in them."""
        if not self._lineage:
            return [], np.empty((len(series_ids), 0))
        own, matcher = self._series
        names = matcher.names(own[pk] for pk in series_ids)
        rows = {name: row for row, name in enumerate(dict.fromkeys(names))}
        reader = MatrixReader(matcher.rows_by_id(list(rows), []), len(rows))
        recent = {run[2]: packed for run, packed in self._recent}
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
    def _recent(self) -> list[tuple[tuple[Any, ...], Packed]]:
        (ids,) = read_lineage_windows([LineageWindow(self._lineage, INHERITED_RUNS)])
        return self._load(set(ids))

    def _load(self, ids: set[int]) -> list[tuple[tuple[Any, ...], Packed]]:
        rows = fetch_rows(Run.objects.filter(among("id", ids)).values_list(*self.fields, *PACKED))
        return [(row[:-2], row[-2:]) for row in sorted(rows, key=lambda row: row[:3])]
