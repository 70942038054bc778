"""Runs the detector over a suite's recent history, and turns the outcome into detections: level
shifts, failures and broken limits."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from django.db.models.functions import Left

from perfdb.alerts.history_windows import RunRef, SeriesWindow, SuiteWindow
from perfdb.alerts.models import Change
from perfdb.alerts.unit_changes import replaced_series
from perfdb.results.bulk import among
from perfdb.results.disturbed_samples import EARLIER_RUNS, Suspect, find_disturbed
from perfdb.results.models import Failure, Series
from perfdb.results.redaction import public_text
from perfdb.results.series_traits import describe_series, traits_of
from perfdb.stats.detection import Analysis, LevelChange, Tail
from perfdb.stats.model import Runs, adjust
from perfdb.stats.repeat_detections import Span
from perfdb.stats.rows import Ints
from perfdb.stats.segments import MIN_EXCURSION
from perfdb.stats.suite_detection import detect_suite

# One failure is as often the host's fault as the code's.
FAILURES_IN_A_ROW = 2
REASON_CHARS = 300

FailureReasons = dict[int, str]
"""Reasons, by the run's place among the runs."""


class Detection(NamedTuple):
    """The fields of a `Change` that follow from the data."""

    kind: str
    rising: bool
    run_id: int
    own_last_good_id: int | None
    first_bad_id: int
    own_before: float | None
    after: float | None
    own_low: float | None
    own_high: float | None
    reason: str


class FoundChange(NamedTuple):
    detection: Detection
    span: Span
    imported: bool


def failing_series(track_id: int, cases: set[tuple[int, str]]) -> dict[tuple[int, str], int]:
    """The series that stands for each failed case key and metric. A whole case (an empty metric)
    is one finding, not one for each metric, and goes to its newest wall time."""
    series = Series.objects.filter(
        among("case_key", {key for key, _ in cases}), track=track_id, merged_into=None
    )
    rows = list(series.values_list("id", "case_key", "metric"))
    replaced = replaced_series({row[0] for row in rows})
    rows = [row for row in rows if row[0] not in replaced]
    found = {}
    for pk, key, metric in sorted(rows, key=lambda row: (row[2] == "wall_time", row[0])):
        found[key, metric] = found[key, ""] = pk
    return {case: found[case] for case in cases if case in found}


def read_failure_reasons(
    track_id: int, history: SuiteWindow
) -> dict[tuple[int, str], FailureReasons]:
    """By series id and kind of failure."""
    positions = {ref.id: place for place, ref in enumerate(history.refs) if ref.failure_count}
    failures = Failure.objects.filter(among("run", positions)).exclude(kind=Failure.Kind.SKIPPED)
    columns = ("case_key", "metric", "run", "run__hostname", "kind")
    rows = list(failures.values_list(*columns, Left("reason", REASON_CHARS)))
    owners = failing_series(track_id, {(key, metric) for key, metric, *_ in rows})
    reasons: dict[tuple[int, str], FailureReasons] = defaultdict(dict)
    for key, metric, run_id, hostname, kind, reason in rows:
        if (key, metric) in owners:
            # Not every reader of an alert may see logs, host names and addresses.
            reasons[owners[key, metric], kind][positions[run_id]] = public_text(reason, hostname)
    return reasons


def shifts(series: SeriesWindow, refs: list[RunRef], analysis: Analysis) -> Iterator[FoundChange]:
    def ref(index: int) -> RunRef:
        return refs[int(series.columns[max(index - series.tail.window.start, 0)])]

    for change in analysis.changes:
        rising = change.after > change.before
        detection = Detection(
            change.kind,
            rising,
            ref(change.index).id,
            ref(change.earliest - 1).id,
            ref(change.latest).id,
            float(change.before),
            float(change.after),
            float(change.low),
            float(change.high),
            change.reason,
        )
        span = Span(rising, change.earliest, change.latest)
        yield FoundChange(detection, span, ref(change.index).imported)


def failures(
    series: SeriesWindow, refs: list[RunRef], reasons: FailureReasons
) -> Iterator[FoundChange]:
    gaps = defaultdict(list)
    for place in sorted(reasons.keys() - set(series.columns.tolist())):
        gaps[int(np.searchsorted(series.columns, place))].append(place)
    values, kind = series.tail.values, Change.Kind.FAILURE
    for after, failed in gaps.items():
        if after == 0 or len(failed) < FAILURES_IN_A_ROW:
            continue
        good, first, last = refs[series.columns[after - 1]], refs[failed[0]], refs[failed[-1]]
        level = float(values[after - 1])
        yield from _edge(series, after, kind, True, good, first, level, None, reasons[failed[0]])
        if after < len(values):
            back, level = refs[series.columns[after]], float(values[after])
            yield from _edge(series, after, kind, False, last, back, None, level, "it runs again")


def limits(
    series: SeriesWindow, refs: list[RunRef], reasons: FailureReasons
) -> Iterator[FoundChange]:
    broken = np.isin(series.columns, list(reasons))
    values = series.tail.values
    for index in np.flatnonzero(np.diff(broken, prepend=False)).tolist():
        place = int(series.columns[index])
        good = refs[series.columns[index - 1]] if index else None
        levels = float(values[index - 1]) if index else None, float(values[index])
        began, reason = bool(broken[index]), reasons.get(place, "it is within its limits again")
        yield from _edge(
            series, index, Change.Kind.LIMIT, began, good, refs[place], *levels, reason
        )


def _edge(
    series: SeriesWindow,
    place: int,
    kind: str,
    began: bool,
    previous: RunRef | None,
    first: RunRef,
    before: float | None,
    after: float | None,
    reason: str,
) -> Iterator[FoundChange]:
    index = series.tail.window.start + place
    if index >= series.tail.window.settled:
        good = previous.id if previous else None
        detection = Detection(
            kind, began, first.id, good, first.id, before, after, None, None, reason
        )
        yield FoundChange(detection, Span(began, index, index), first.imported)


@dataclass
class Detected:
    adjusted: list[SeriesWindow]
    """The series, with their values as they would have been on the usual host."""
    analyses: list[Analysis]
    host_factors: dict[int, float]
    """By run id, where it is known."""


def detect_changes(history: SuiteWindow) -> Detected:
    described = describe_series(series.series_id for series in history.series)
    traits = traits_of([described.get(each.series_id, ("", None, 0)) for each in history.series])
    adjusted = adjust(Runs(history.values, [ref.hardware for ref in history.refs]), traits)
    windows = [(series.columns, series.tail.window) for series in history.series]
    analyses = detect_suite(adjusted, traits.signs, windows)
    _drop_disturbed(history, analyses, traits.signs)
    series = list(history.series)
    for row in np.flatnonzero((np.abs(adjusted.values - history.values) > 0).any(axis=1)).tolist():
        was = series[row]
        series[row] = was._replace(tail=Tail(adjusted.values[row, was.columns], was.tail.window))
    factors = zip(history.refs, adjusted.host_factors.tolist(), strict=True)
    own = list(factors)[history.inherited :]
    known = {ref.id: factor for ref, factor in own if np.isfinite(factor)}
    return Detected(series, analyses, known)


def _drop_disturbed(history: SuiteWindow, analyses: list[Analysis], signs: Ints) -> None:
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
