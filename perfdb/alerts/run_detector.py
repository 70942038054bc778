"""Runs the detector over a group of series, through the noise model of their suite."""

from dataclasses import dataclass, replace

import numpy as np

from perfdb.alerts.history_windows import SeriesWindow, SuiteWindow
from perfdb.results.disturbed_samples import EARLIER_RUNS, Suspect, find_disturbed
from perfdb.results.series_traits import read_traits
from perfdb.stats.detection import Analysis, LevelChange
from perfdb.stats.model import Runs, adjust
from perfdb.stats.rows import Ints
from perfdb.stats.segments import MIN_EXCURSION
from perfdb.stats.suite_detection import detect_suite


@dataclass
class Detected:
    adjusted: list[SeriesWindow]
    """The series, with their values as they would have been on the usual host."""
    analyses: list[Analysis]
    host_factors: dict[int, float]
    """By run id, where it is known."""


def detect_changes(history: SuiteWindow) -> Detected:
    traits = read_traits([series.series_id for series in history.series])
    adjusted = adjust(Runs(history.values, [ref.hardware for ref in history.refs]), traits)
    windows = [(series.columns, series.tail.window) for series in history.series]
    analyses = _without_disturbed(
        history, detect_suite(adjusted, traits.signs, windows), traits.signs
    )
    series = [
        each._replace(tail=replace(each.tail, values=values[each.columns]))
        for each, values in zip(history.series, adjusted.values, strict=True)
    ]
    factors = zip(history.refs, adjusted.host_factors.tolist(), strict=True)
    own = list(factors)[history.inherited :]
    return Detected(
        series, analyses, {ref.id: factor for ref, factor in own if np.isfinite(factor)}
    )


def _without_disturbed(
    history: SuiteWindow, analyses: list[Analysis], signs: Ints
) -> list[Analysis]:
    """A slowdown of two or three runs waits for more, unless two of them were undisturbed."""
    suspects = {
        row: found
        for row, analysis in enumerate(analyses)
        if analysis.changes and (found := _suspects(history, row, analysis.changes[-1], signs[row]))
    }
    disturbed = iter(find_disturbed([each for found in suspects.values() for each in found]))
    for row, found in suspects.items():
        if [next(disturbed) for _ in found].count(False) < 2:
            analyses[row] = replace(analyses[row], changes=analyses[row].changes[:-1])
    return analyses


def _suspects(history: SuiteWindow, row: int, change: LevelChange, sign: int) -> list[Suspect]:
    series = history.series[row]
    slower = (change.after - change.before) * sign > 0 and change.before > 0
    if not slower or series.points - change.index >= MIN_EXCURSION:
        return []
    at = change.index - series.tail.window.start
    earlier, recent = (
        [(series.series_id, history.refs[place].id) for place in positions]
        for positions in (series.columns[:at][-EARLIER_RUNS:], series.columns[at:])
    )
    return [Suspect(key, earlier, change.after / change.before) for key in recent]
