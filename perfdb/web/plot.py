"""What the interactive chart draws: series on one axis of revisions, and what happened along it."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np

from perfdb.alerts.models import Change
from perfdb.alerts.reading import standing_changes
from perfdb.measure.display import readable_unit, short_commit
from perfdb.results.adjusted import adjust_points, history_effects
from perfdb.results.history import Point, included_results
from perfdb.results.host_factors import describe_host, has_adjustment
from perfdb.results.models import HISTORY_ORDER, Failure, RunDetail, Series
from perfdb.results.packing import unpack_floats
from perfdb.results.public import PublicFilter
from perfdb.results.systems import differences

MAX_SYSTEM_CHANGES = 40
NOTE_CHARS = 90


class Stop(NamedTuple):
    """A run on the axis. Stops sort in history order."""

    position: int
    started_at: datetime
    run: int
    commit: str
    message: str | None
    host_factor: float | None


STOP = [f"run__{field}" for field in (*HISTORY_ORDER, "commit", "revision__message", "host_factor")]


def encode(
    main: Series, overlays: Sequence[Series], *, public: PublicFilter, adjusted: bool
) -> bytes:
    drawn = [main, *overlays]
    lines = [_read_line(series) for series in drawn]
    captions = []
    for place, effects in enumerate(history_effects(drawn) if adjusted else ()):
        adjusted_points, caption = adjust_points(list(lines[place].values()), effects)
        lines[place] = dict(zip(lines[place], adjusted_points, strict=True))
        captions.append(caption)
    failures = _read_failures(main, public)
    own_stops = {*lines[0], *failures}
    axis, places = _lay_out([own_stops, *map(set, lines[1:])])
    points = list(lines[0].values())
    typical = float(np.median([abs(point.value) for point in points] or [1.0]))
    divisor, unit = readable_unit(typical, main.unit)
    own_places = {stop.run: places[stop.run] for stop in own_stops}
    return msgspec.json.encode(
        {
            "unit": unit,
            "caption": max(captions, key=len, default=""),
            "commits": [short_commit(stop.commit) for stop in axis],
            "times": [f"{stop.started_at:%Y-%m-%d %H:%M} UTC" for stop in axis],
            "messages": [_note(public.apply(stop.message or "", "message")) for stop in axis],
            "lines": [
                {
                    "x": [places[stop.run] for stop in line],
                    "y": [point.value / divisor for point in line.values()],
                    "runs": [stop.run for stop in line],
                    "hosts": _host_notes(series, line),
                }
                for series, line in zip(drawn, lines, strict=True)
            ],
            "spread": [[end / divisor for end in point.spread] for point in points],
            "changes": _changes(main, own_places, divisor),
            "failures": [
                {"x": places[stop.run], "run": stop.run, "text": _note(reason)}
                for stop, reason in failures.items()
            ],
            "systems": _system_changes(points, places, public),
        }
    )


def _read_line(series: Series) -> dict[Stop, Point]:
    rows = included_results(series).values_list(*STOP, "value", "run__software", "samples")
    line = {}
    for *fields, value, software, samples in rows:
        stop = Stop(*fields)
        line[stop] = Point(
            stop.run, stop.commit, value, stop.started_at, software, unpack_floats(samples)
        )
    return line


def _host_notes(series: Series, line: dict[Stop, Point]) -> dict[int, str]:
    """By run id, where the host was unusual in a way that bears on the series."""
    notes = {stop.run: note for stop in line if (note := describe_host(stop.host_factor))}
    return notes if notes and has_adjustment(series) else {}


def _read_failures(series: Series, public: PublicFilter) -> dict[Stop, str]:
    failures = Failure.objects.filter(
        run__track=series.track_id,
        run__exclusion=None,
        run__failure_count__gt=0,
        kind=Failure.Kind.ERROR,
        case_key=series.case_key,
        metric__in=("", series.metric),
    )
    rows = failures.values_list(*STOP, "reason")
    return {Stop(*fields): public.apply(reason, "reason") for *fields, reason in rows}


def _note(text: str) -> str:
    return text.partition("\n")[0][:NOTE_CHARS]


def _lay_out(lines: list[set[Stop]]) -> tuple[list[Stop], dict[int, int]]:
    """The axis, and each run's place on it. Lines share a place where they share a revision."""
    slots: dict[tuple[str | int, int], list[Stop]] = {}
    for line in lines:
        repeats: Counter[str | int] = Counter()
        for stop in sorted(line):
            name = stop.commit or stop.run
            repeats[name] += 1
            slots.setdefault((name, repeats[name]), []).append(stop)
    ordered = sorted(slots.values())
    places = {stop.run: place for place, stops in enumerate(ordered) for stop in stops}
    return [stops[0] for stops in ordered], places


def _changes(series: Series, places: dict[int, int], divisor: float) -> list[dict[str, Any]]:
    shifts = standing_changes(series).filter(kind__in=Change.SHIFTS)
    return [
        {
            "x": places[change.run_id],
            "before": change.own_before / divisor,
            "after": change.after / divisor,
            "worse": change.worse,
            "text": change.size_text,
        }
        for change in shifts
        if change.run_id in places and change.own_before is not None and change.after is not None
    ]


def _system_changes(
    points: list[Point], places: dict[int, int], public: PublicFilter
) -> list[dict[str, Any]]:
    described = [point for point in points if point.software]
    steps = [(a.run, b.run) for a, b in pairwise(described) if a.software != b.software]
    steps = steps[-MAX_SYSTEM_CHANGES:]
    details = RunDetail.objects.filter(run__in={run for step in steps for run in step})
    systems = {run: public.apply(s, "system") for run, s in details.values_list("run", "system")}
    marks = []
    for before, after in steps:
        if found := differences(systems.get(before, {}), systems.get(after, {})):
            lines = [f"{d.key}: {d.before or 'none'} → {d.after or 'none'}" for d in found[:6]]
            lines = [line[:NOTE_CHARS] for line in lines]
            marks.append({"x": places[after], "run": after, "lines": lines})
    return marks
