"""Reads what a page's panels show, all at once, from the runs' packed values."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from django.db.models import QuerySet, Value
from numpy.typing import NDArray

from perfdb.alerts.models import Change
from perfdb.alerts.report_periods import end_position
from perfdb.dashboards.panels import Panel, Search, View
from perfdb.measure.errors import InvalidInput
from perfdb.projects.models import Project
from perfdb.results.annotations import CHART_RUN_FIELDS, ChartRun
from perfdb.results.bulk import among, fetch_rows
from perfdb.results.history import search, tracked_series
from perfdb.results.matrix import PACKED, to_matrix
from perfdb.results.models import NEWEST_FIRST, Run, Series
from perfdb.results.packing import Floats
from perfdb.results.series_search import SeriesInfo, of_main_metric, read_info, with_params

MAX_SERIES = 5_000
MAX_LISTED_RUNS = 100_000
# Beyond either of these, a page reads evenly spaced runs.
MAX_VALUES = 4_000_000
MAX_RUNS = 8_000
# Always read: this many of a track's last runs, and this many up to each baseline.
LATEST_RUNS = 20
BASELINE_RUNS = 10

Places = NDArray[np.intp]


class Selection(NamedTuple):
    series: list[SeriesInfo]
    complete: bool


class DetectedStep(NamedTuple):
    position: int
    before: float
    after: float


@dataclass
class TrackValues:
    runs: list[ChartRun]
    """Oldest first. Some are from before the range, where a baseline is."""
    positions: NDArray[np.int64]
    start: int
    """The place of the first run in the range."""
    rows: dict[int, int]
    """By series id."""
    values: Floats
    sampled: bool

    @cached_property
    def in_range(self) -> NDArray[np.bool_]:
        """By row, whether it has a value in the range."""
        return np.asarray(np.isfinite(self.values[:, self.start :]).any(axis=1))


class History(NamedTuple):
    """One series' values, and their places among its track's runs."""

    track: TrackValues
    places: Places
    values: Floats

    def in_range(self) -> "History":
        if not self.track.start:
            return self
        first = np.searchsorted(self.places, self.track.start)
        return History(self.track, self.places[first:], self.values[first:])

    def count_until(self, position: int) -> int:
        return int(np.searchsorted(self.track.positions[self.places], position, "right"))

    def run(self, index: int) -> ChartRun:
        return self.track.runs[int(self.places[index])]


class PageData:
    """Its queries grow with neither series nor runs."""

    def __init__(self, project: Project, panels: Sequence[Panel], view: View) -> None:
        self.view = view
        self._selections = _select(project, {panel.search(view.environment) for panel in panels})
        named = {panel.baseline for panel in panels} - {""}
        self.baselines = {text: _baseline_position(project, text) for text in named}
        wanted: dict[int, set[int]] = defaultdict(set)
        for selection in self._selections.values():
            for series in selection.series:
                wanted[series.track].add(series.id)
        anchors = [position for position in self.baselines.values() if position is not None]
        self.tracks = _read_tracks(wanted, view, anchors)
        self._histories: dict[int, History] = {}
        self.changes: dict[tuple[int, int | None], tuple[float | None, float | None]] = {}
        """By series id and baseline, for the next grid that has the same series."""
        grids = (self.selection(panel).series for panel in panels if panel.kind == "grid")
        self.steps = _read_steps({series.id for own in grids for series in own})

    def selection(self, panel: Panel) -> Selection:
        return self._selections[panel.search(self.view.environment)]

    def history(self, series: SeriesInfo) -> History:
        if series.id not in self._histories:
            track = self.tracks[series.track]
            row = track.values[track.rows[series.id]]
            places = np.flatnonzero(np.isfinite(row))
            self._histories[series.id] = History(track, places, row[places])
        return self._histories[series.id]

    def has_results(self, series: SeriesInfo) -> bool:
        track = self.tracks[series.track]
        return bool(track.in_range[track.rows[series.id]])


def matching_series(project: Project, wanted: Search) -> QuerySet[Series]:
    exact = {
        "track__suite": wanted.suite,
        "track__environment": wanted.environment,
        "track__branch": wanted.branch,
        "name": wanted.name,
        "metric": wanted.metric,
    }
    given = {field: value for field, value in exact.items() if value}
    active = tracked_series(project).filter(archived=False, **given)
    return search(with_params(active, wanted.params), wanted.q)


def _baseline_position(project: Project, text: str) -> int | None:
    """None if it names no one place, as when its tag has been deleted."""
    try:
        return end_position(project, text, "baseline")
    except InvalidInput:
        return None


def _select(project: Project, searches: Collection[Search]) -> dict[Search, Selection]:
    if not searches:
        return {}
    parts = [
        Series.objects.filter(
            pk__in=matching_series(project, each).order_by("pk").values("pk")[: MAX_SERIES + 1]
        ).values_list("pk", Value(number))
        for number, each in enumerate(searches)
    ]
    found_by = defaultdict(list)
    for pk, number in fetch_rows(parts[0].union(*parts[1:], all=True)):
        found_by[pk].append(number)
    found: list[list[SeriesInfo]] = [[] for _ in searches]
    for series in read_info(Series.objects.filter(among("id", found_by))):
        for number in found_by[series.id]:
            found[number].append(series)
    return {
        each: Selection(of_main_metric(own[:MAX_SERIES]), len(own) <= MAX_SERIES)
        for each, own in zip(searches, found, strict=True)
    }


def _read_steps(series_ids: Collection[int]) -> dict[int, list[DetectedStep]]:
    """By series id."""
    shifts = Change.objects.filter(among("series", series_ids), withdrawn=False)
    shifts = shifts.filter(kind__in=Change.SHIFTS).exclude(own_before=None).exclude(after=None)
    steps = defaultdict(list)
    for pk, *step in fetch_rows(
        shifts.values_list("series", "run__position", "own_before", "after")
    ):
        steps[pk].append(DetectedStep._make(step))
    return steps


def _read_tracks(
    wanted: dict[int, set[int]], view: View, anchors: Sequence[int]
) -> dict[int, TrackValues]:
    since, until = view.positions()
    runs = Run.objects.filter(among("track", wanted), exclusion=None)
    if until is not None:
        runs = runs.filter(position__lte=until)
    if since is not None and not anchors:
        runs = runs.filter(position__gte=since)
    columns = runs.order_by(*NEWEST_FIRST).values_list("track", "id", "position", "result_count")
    listed: dict[int, list[tuple[int, int]]] = {track: [] for track in wanted}
    values = 0
    for track, run, position, count in reversed(fetch_rows(columns[:MAX_LISTED_RUNS])):
        listed[track].append((run, position))
        if since is None or position >= since:
            values += max(count, len(wanted[track]))
    in_range = sum(since is None or at >= since for own in listed.values() for _, at in own)
    stride = 1 + max(max(values - 1, 0) // MAX_VALUES, max(in_range - 1, 0) // MAX_RUNS)
    chosen = {track: _choose(own, since, stride, anchors) for track, own in listed.items()}

    stored = Run.objects.filter(among("id", [run for own in chosen.values() for run in own]))
    by_id = {
        run.id: (run, row[-2:])
        for row in fetch_rows(stored.values_list(*CHART_RUN_FIELDS, *PACKED))
        for run in [ChartRun._make(row[:-2])]
    }
    tracks = {}
    for track, series_ids in wanted.items():
        # Retention may have deleted a run since it was listed.
        own = [by_id[run] for run in chosen[track] if run in by_id]
        ids, positions = sorted(series_ids), np.array([run.position for run, _ in own], np.int64)
        tracks[track] = TrackValues(
            runs=[run for run, _ in own],
            positions=positions,
            start=0 if since is None else int(np.searchsorted(positions, since)),
            rows={pk: row for row, pk in enumerate(ids)},
            values=np.ascontiguousarray(to_matrix([packed for _, packed in own], ids)),
            sampled=stride > 1 and len(own) < len(listed[track]),
        )
    return tracks


def _choose(
    runs: list[tuple[int, int]], since: int | None, stride: int, anchors: Iterable[int]
) -> list[int]:
    positions = [position for _, position in runs]
    start = 0 if since is None else int(np.searchsorted(positions, since))
    places = {*range(start, len(runs), stride), *range(start, len(runs))[-LATEST_RUNS:]}
    for anchor in anchors:
        places.update(range(int(np.searchsorted(positions, anchor, "right")))[-BASELINE_RUNS:])
    return [runs[place][0] for place in sorted(places)]
