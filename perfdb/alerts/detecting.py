"""Runs the detector over a group of series, through the noise model of their suite."""

from dataclasses import dataclass, replace

import numpy as np

from perfdb.alerts.tails import SeriesTail, Tails
from perfdb.results.samples import EARLIER_RUNS, Suspect, find_disturbed
from perfdb.results.traits import read_traits
from perfdb.stats.detection import Analysis, Change
from perfdb.stats.model import Runs, adjust
from perfdb.stats.rows import Ints
from perfdb.stats.segments import MIN_EXCURSION
from perfdb.stats.suites import detect_suite


@dataclass
class Detected:
    adjusted: list[SeriesTail]
    """The series, with their values as they would have been on the usual host."""
    analyses: list[Analysis]
    host_factors: dict[int, float]
    """By run id, where it is known."""


def detect_changes(tails: Tails) -> Detected:
    traits = read_traits([series.series_id for series in tails.series])
    adjusted = adjust(Runs(tails.values, [stop.hardware for stop in tails.stops]), traits)
    windows = [(series.stops, series.tail.window) for series in tails.series]
    analyses = _without_disturbed(
        tails, detect_suite(adjusted, traits.signs, windows), traits.signs
    )
    series = [
        each._replace(tail=replace(each.tail, values=values[each.stops]))
        for each, values in zip(tails.series, adjusted.values, strict=True)
    ]
    factors = zip(tails.stops, adjusted.host_factors.tolist(), strict=True)
    own = list(factors)[tails.inherited :]
    return Detected(
        series, analyses, {stop.id: factor for stop, factor in own if np.isfinite(factor)}
    )


def _without_disturbed(tails: Tails, analyses: list[Analysis], signs: Ints) -> list[Analysis]:
    """A slowdown of two or three runs waits for more, unless two of them were undisturbed."""
    suspects = {
        row: found
        for row, analysis in enumerate(analyses)
        if analysis.changes and (found := _suspects(tails, row, analysis.changes[-1], signs[row]))
    }
    disturbed = iter(find_disturbed([each for found in suspects.values() for each in found]))
    for row, found in suspects.items():
        if [next(disturbed) for _ in found].count(False) < 2:
            analyses[row] = replace(analyses[row], changes=analyses[row].changes[:-1])
    return analyses


def _suspects(tails: Tails, row: int, change: Change, sign: int) -> list[Suspect]:
    series = tails.series[row]
    slower = (change.after - change.before) * sign > 0 and change.before > 0
    if not slower or series.points - change.index >= MIN_EXCURSION:
        return []
    at = change.index - series.tail.window.start
    earlier, recent = (
        [(series.series_id, tails.stops[place].id) for place in places]
        for places in (series.stops[:at][-EARLIER_RUNS:], series.stops[at:])
    )
    return [Suspect(key, earlier, change.after / change.before) for key in recent]
