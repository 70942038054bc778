"""A suite's index and its biggest moves, from adjusted values and by the detector's judgement."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from perfdb.measure.display import size_ratio
from perfdb.results.packing import Floats
from perfdb.stats import rows
from perfdb.stats.detection import Analysis, detect, rewind
from perfdb.stats.model import Adjusted, Runs, Traits, adjust
from perfdb.stats.rows import Ints
from perfdb.stats.suite_detection import detect_suite

SHOWN_RUNS = 30
# The detector judges only the series that look to have moved most, which bounds its time.
MAX_CANDIDATES = 128
MAX_MOVES = 60
# Candidates are ranked by a median of this many values, which one spike does not move.
RANKING_POINTS = 3


class Move(NamedTuple):
    ratio: float
    series_id: int
    before: float
    after: float
    recent: list[float]


@dataclass
class Figures:
    index: list[float]
    """The geometric mean of its series on the usual host, as 1 at the start. Higher is worse."""
    change: float | None
    """The index's level now over its level at the start, if the detector found it to differ."""
    moves: list[Move]
    adjusted: bool


def compute_figures(
    ids: list[int], runs: Runs, traits: Traits, directions: Floats, since: int | None
) -> Figures:
    """`directions` is 1 where lower is better, -1 where higher is, and NaN to leave a series out
    of the index. Moves are measured from the column `since`, or from the first that is shown."""
    adjusted = adjust(runs, traits)
    start = max(runs.values.shape[1] - SHOWN_RUNS, 0)
    index = _index(adjusted.values, directions, start)
    levels = _levels(detect(index), start) if len(index) else None
    return Figures(
        index[start:].tolist(),
        levels[1] / levels[0] if levels else None,
        _moves(ids, adjusted, traits.signs, start if since is None else since),
        bool(np.isfinite(adjusted.host_factors).any()),
    )


def _levels(analysis: Analysis, start: int) -> tuple[float, float] | None:
    """At the point `start` and now, unless no change lies between, or the changes cancel out."""
    later = [change for change in analysis.changes if change.index > start]
    if not later:
        return None
    before, after = later[0].before, later[-1].after
    if len(later) > 1 and abs(after - before) <= (analysis.detectable or 0):
        return None
    return before, after


def _index(values: Floats, directions: Floats, start: int) -> Floats:
    """Chained from run to run, so that a series that comes or goes does not move it."""
    logs = fill_gaps(np.log(np.where(values > 0, values, np.nan)) * directions[:, None])
    if np.isnan(logs).all():
        return np.empty(0)
    steps = np.diff(logs, axis=1)
    means = np.nansum(steps, axis=0) / np.maximum(np.isfinite(steps).sum(axis=0), 1)
    totals = np.append(0, np.cumsum(means))
    return np.asarray(np.exp((totals - totals[start]).clip(-300, 300)))


def fill_gaps(matrix: Floats) -> Floats:
    """Each with the last value before it."""
    seen = np.where(np.isnan(matrix), 0, np.arange(matrix.shape[1]))
    return np.take_along_axis(matrix, np.maximum.accumulate(seen, axis=1), axis=1)


def _moves(ids: list[int], adjusted: Adjusted, signs: Ints, start: int) -> list[Move]:
    columns = {
        row: np.flatnonzero(np.isfinite(adjusted.values[row]))
        for row in _candidates(adjusted.values, start)
    }
    nothing, whole = np.empty(0, np.intp), rewind(0)
    tails = [(columns.get(row, nothing), whole) for row in range(len(ids))]
    analyses = detect_suite(adjusted, signs, tails)
    moves = []
    for row, at in columns.items():
        if levels := _levels(analyses[row], int(np.searchsorted(at, start, "right")) - 1):
            # A move from zero has no ratio, and ranks with a doubling.
            ratio = size_ratio(*levels) if np.isfinite(size_ratio(*levels)) else 2.0
            recent = adjusted.values[row, at[-SHOWN_RUNS:]].tolist()
            moves.append(Move(ratio, ids[row], *levels, recent))
    return sorted(moves, reverse=True)[:MAX_MOVES]


def _candidates(values: Floats, start: int) -> list[int]:
    if start < 0:
        return []
    filled = fill_gaps(values).clip(-rows.MAX_VALUE, rows.MAX_VALUE)
    old = rows.median(filled[:, : start + 1][:, -RANKING_POINTS:])
    new = rows.median(filled[:, -RANKING_POINTS:])
    with np.errstate(all="ignore"):
        sizes = np.nan_to_num(np.abs(new - old) / (np.abs(new) + np.abs(old)))
    return [row for row in np.argsort(-sizes)[:MAX_CANDIDATES].tolist() if sizes[row]]
