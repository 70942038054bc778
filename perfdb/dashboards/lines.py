"""Series over time, alone or as a geometric mean, and how much they have changed."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, median
from typing import overload

import numpy as np

from perfdb.charts.panels import Line, Shift, Source
from perfdb.dashboards.histories import History, PageData
from perfdb.measure.display import relative_change
from perfdb.results.annotations import ChartRun
from perfdb.results.packing import Floats
from perfdb.results.series_search import SeriesInfo
from perfdb.results.trend_figures import fill_gaps

# A level is the median of this many values, which one spike does not move.
LEVEL_POINTS = 3
MIN_EXPLAINED = 0.5


class Sources(Sequence[Source]):
    """Made on demand, as only downloads and hovering ask for them."""

    def __init__(self, series: int | None, runs: Sequence[ChartRun], places: Sequence[int]) -> None:
        self.series, self.runs, self.places = series, runs, places

    def __len__(self) -> int:
        return len(self.places)

    @overload
    def __getitem__(self, index: int) -> Source: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Source]: ...
    def __getitem__(self, index: int | slice) -> Source | Sequence[Source]:
        if isinstance(index, slice):
            return Sources(self.series, self.runs, self.places[index])
        return source_of(self.series, self.runs[self.places[index]])


def source_of(series: int | None, run: ChartRun) -> Source:
    return Source(series, run.id, run.commit, run.date.timestamp())


def series_line(data: PageData, series: SeriesInfo, label: str) -> Line:
    track, places, values = data.history(series).in_range()
    sources = Sources(series.id, track.runs, places.tolist())
    return Line(label, track.positions[places] / 1e6, values, sources, series=series.id)


def value_at(history: History, baseline: int | None) -> float:
    """The last value up to the baseline. Without one, or for a later series, the first shown."""
    count = 0 if baseline is None else history.count_until(baseline)
    return float(history.values[count - 1] if count else history.in_range().values[0])


def signs_of(series: Sequence[SeriesInfo]) -> list[int]:
    """Where directions differ, those that are better when higher count inverted, so up is worse."""
    mixed = {"lower", "higher"} <= {each.better for each in series}
    return [-1 if mixed and each.better == "higher" else 1 for each in series]


def geomean_line(
    data: PageData, series: Sequence[SeriesInfo], label: str, baseline: int | None = None
) -> tuple[Line, float] | None:
    """The line, and its value at the baseline. None if no series has a value above zero.

    It ends at the geometric mean of the last values, and is chained back from there run by run, so
    that a benchmark that comes or goes does not move it.
    """
    by_track = defaultdict(list)
    for each, sign in zip(series, signs_of(series), strict=True):
        by_track[each.track].append((data.tracks[each.track].rows[each.id], sign))
    runs: list[ChartRun] = []
    steps, joined, times, last = [], [], [], []
    for track_id, own in by_track.items():
        track, (rows, signs) = data.tracks[track_id], np.array(own).T
        values = track.values[rows]
        positive = values > 0
        measured = np.flatnonzero(positive.any(axis=0))
        if not len(measured):
            continue
        if positive.all():
            logs = np.log(values) * signs[:, None]
            steps.append(np.diff(logs.sum(axis=0), prepend=logs[:, 0].sum()))
            joined.append(len(own) * (measured == 0))
        else:
            logs = fill_gaps(
                np.log(np.where(positive, values, np.nan)[:, measured]) * signs[:, None]
            )
            steps.append(np.append(0, np.nansum(np.diff(logs, axis=1), axis=0)))
            joined.append(np.diff(np.isfinite(logs).sum(axis=0), prepend=0))
        runs += [track.runs[place] for place in measured.tolist()]
        times.append(track.positions[measured])
        last.append(logs[:, -1])
    if not runs:
        return None
    order = np.argsort(np.concatenate(times), kind="stable")
    new = np.concatenate(joined)[order]
    totals = np.cumsum(np.concatenate(steps)[order] / np.maximum(np.cumsum(new) - new, 1))
    means: Floats = np.exp((totals - totals[-1] + np.nanmean(np.concatenate(last))).clip(-300, 300))
    positions = np.concatenate(times)[order]
    since = data.view.positions()[0]
    shown = np.arange(0 if since is None else np.searchsorted(positions, since), len(runs))
    if len(by_track) > 1:
        # One point a commit, once all its suites are in.
        shown = shown[np.diff(positions[shown], append=positions[-1] + 1) > 0]
    if not len(shown):
        return None
    count = 0 if baseline is None else int(np.searchsorted(positions, baseline, "right"))
    sources = Sources(None, runs, order[shown].tolist())
    line = Line(label, positions[shown] / 1e6, means[shown], sources)
    return line, float(means[count - 1 if count else shown[0]])


def shift_of(data: PageData, series: Sequence[SeriesInfo], baseline: int | None) -> Shift:
    """From the baseline, or the start of the range, to its end. Of several, the geometric mean.

    It is worse or better only if the detector's changes explain it, and so not for a slow host.
    """
    changes, detected, directions = [], [], set()
    for each, sign in zip(series, signs_of(series), strict=True):
        if (each.id, baseline) not in data.changes:
            data.changes[each.id, baseline] = _changes(data, each, baseline)
        change, found = data.changes[each.id, baseline]
        if change is None or found is None or (len(series) > 1 and change <= -1):
            continue
        if len(series) > 1:
            change, found = (sign * math.log1p(max(c, -0.999_999)) for c in (change, found))
        changes.append(change)
        detected.append(found)
        directions.add("lower" if sign < 0 else each.better)
    if not changes:
        return Shift(None, "neutral")
    mean, verdict = fmean(changes), "neutral"
    if mean and directions != {None} and fmean(detected) / mean >= MIN_EXPLAINED:
        verdict = "worse" if (mean > 0) == ("lower" in directions) else "better"
    return Shift(mean if len(series) == 1 else math.expm1(mean), verdict)


def _changes(
    data: PageData, series: SeriesInfo, baseline: int | None
) -> tuple[float | None, float | None]:
    """As measured, and as the detector found it."""
    if not (levels := _levels(data.history(series), baseline)):
        return None, None
    before, after, start, end = levels
    steps = [step for step in data.steps.get(series.id, ()) if start < step.position <= end]
    detected = before + sum(step.after - step.before for step in steps)
    return relative_change(before, after), relative_change(before, detected)


def _levels(history: History, baseline: int | None) -> tuple[float, float, int, int] | None:
    """Then and now, and the positions of those two."""
    count = 0 if baseline is None else history.count_until(baseline)
    if count:
        before, after = history.values[:count][-LEVEL_POINTS:], history.values[count:]
    else:
        history = history.in_range()
        half = len(history.values) // 2
        before, after = history.values[:half][:LEVEL_POINTS], history.values[half:]
    if not (len(before) and len(after)):
        return None
    # Runs of one commit share a position, and a step between two of them is in the range.
    start = history.run(count - 1).position if count else history.run(0).position - 1
    then, now = median(before.tolist()), median(after[-LEVEL_POINTS:].tolist())
    return then, now, start, history.run(-1).position
