"""What a series' tail shows: shifts of level, stretches of failure, and broken limits."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from django.db.models.functions import Left

from perfdb.alerts.models import Change
from perfdb.alerts.tails import SeriesTail, Stop, Tails
from perfdb.alerts.unit_changes import replaced_series
from perfdb.results.bulk import among
from perfdb.results.models import Failure, Series
from perfdb.results.redaction import public_text
from perfdb.stats.detection import Analysis
from perfdb.stats.matching import Span

# One failure is as often the host's fault as the code's.
FAILURES_IN_A_ROW = 2
REASON_CHARS = 300

Faults = dict[int, str]
"""Reasons, by the run's place among the stops."""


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


class Finding(NamedTuple):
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


def read_faults(track_id: int, tails: Tails) -> dict[tuple[int, str], Faults]:
    """By series id and kind of failure."""
    places = {stop.id: place for place, stop in enumerate(tails.stops) if stop.failure_count}
    failures = Failure.objects.filter(among("run", places)).exclude(kind=Failure.Kind.SKIPPED)
    columns = ("case_key", "metric", "run", "run__hostname", "kind")
    rows = list(failures.values_list(*columns, Left("reason", REASON_CHARS)))
    owners = failing_series(track_id, {(key, metric) for key, metric, *_ in rows})
    faults: dict[tuple[int, str], Faults] = defaultdict(dict)
    for key, metric, run_id, hostname, kind, reason in rows:
        if (key, metric) in owners:
            # Not every reader of an alert may see logs, host names and addresses.
            faults[owners[key, metric], kind][places[run_id]] = public_text(reason, hostname)
    return faults


def shifts(series: SeriesTail, stops: list[Stop], analysis: Analysis) -> Iterator[Finding]:
    def stop(index: int) -> Stop:
        return stops[int(series.stops[max(index - series.tail.window.start, 0)])]

    for change in analysis.changes:
        rising = change.after > change.before
        detection = Detection(
            change.kind,
            rising,
            stop(change.index).id,
            stop(change.earliest - 1).id,
            stop(change.latest).id,
            float(change.before),
            float(change.after),
            float(change.low),
            float(change.high),
            change.reason,
        )
        span = Span(rising, change.earliest, change.latest)
        yield Finding(detection, span, stop(change.index).imported)


def failures(series: SeriesTail, stops: list[Stop], faults: Faults) -> Iterator[Finding]:
    gaps = defaultdict(list)
    for place in sorted(faults.keys() - set(series.stops.tolist())):
        gaps[int(np.searchsorted(series.stops, place))].append(place)
    values, kind = series.tail.values, Change.Kind.FAILURE
    for after, failed in gaps.items():
        if after == 0 or len(failed) < FAILURES_IN_A_ROW:
            continue
        good, first, last = stops[series.stops[after - 1]], stops[failed[0]], stops[failed[-1]]
        level = float(values[after - 1])
        yield from _edge(series, after, kind, True, good, first, level, None, faults[failed[0]])
        if after < len(values):
            back, level = stops[series.stops[after]], float(values[after])
            yield from _edge(series, after, kind, False, last, back, None, level, "it runs again")


def limits(series: SeriesTail, stops: list[Stop], faults: Faults) -> Iterator[Finding]:
    broken = np.isin(series.stops, list(faults))
    values = series.tail.values
    for index in np.flatnonzero(np.diff(broken, prepend=False)).tolist():
        place = int(series.stops[index])
        yield from _edge(
            series,
            index,
            Change.Kind.LIMIT,
            bool(broken[index]),
            stops[series.stops[index - 1]] if index else None,
            stops[place],
            float(values[index - 1]) if index else None,
            float(values[index]),
            faults.get(place, "it is within its limits again"),
        )


def _edge(
    series: SeriesTail,
    place: int,
    kind: str,
    began: bool,
    previous: Stop | None,
    first: Stop,
    before: float | None,
    after: float | None,
    reason: str,
) -> Iterator[Finding]:
    index = series.tail.window.start + place
    if index >= series.tail.window.settled:
        good = previous.id if previous else None
        detection = Detection(
            kind, began, first.id, good, first.id, before, after, None, None, reason
        )
        yield Finding(detection, Span(began, index, index), first.imported)
