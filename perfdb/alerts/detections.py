"""Turns a series' recent history into detections: level shifts, failures and broken limits."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from django.db.models.functions import Left

from perfdb.alerts.history_windows import RunRef, SeriesWindow, SuiteWindow
from perfdb.alerts.models import Change
from perfdb.alerts.unit_changes import replaced_series
from perfdb.results.bulk import among
from perfdb.results.models import Failure, Series
from perfdb.results.redaction import public_text
from perfdb.stats.detection import Analysis
from perfdb.stats.matching import Span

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
        good, first, last = (
            refs[series.columns[after - 1]],
            refs[failed[0]],
            refs[failed[-1]],
        )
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
        yield from _edge(
            series,
            index,
            Change.Kind.LIMIT,
            bool(broken[index]),
            refs[series.columns[index - 1]] if index else None,
            refs[place],
            float(values[index - 1]) if index else None,
            float(values[index]),
            reasons.get(place, "it is within its limits again"),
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
