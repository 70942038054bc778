"""What the interactive chart draws: series on one axis of revisions, and what happened along it."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np

from perfdb.alerts.queries import shift_marks
from perfdb.measure.display import readable_unit, short_commit
from perfdb.results.adjusted_values import (
    adjust_points,
    describe_host,
    has_adjustment,
    history_effects,
)
from perfdb.results.history import Point, included_results, read_systems
from perfdb.results.models import HISTORY_ORDER, Failure, Series
from perfdb.results.packing import unpack_floats
from perfdb.results.public_fields import PublicFilter
from perfdb.results.system_info import differences

MAX_SYSTEM_CHANGES = 40
NOTE_CHARS = 90


class AxisRun(NamedTuple):
    """A run on the axis. These sort in history order."""

    position: int
    started_at: datetime
    run: int
    commit: str
    message: str | None
    host_factor: float | None
    committed_at: datetime | None


AXIS_RUN_FIELDS = [
    f"run__{field}"
    for field in (*HISTORY_ORDER, "commit", "revision__message", "host_factor", "revision__time")
]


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
    own_runs = {*lines[0], *failures}
    axis, places = _build_axis([own_runs, *map(set, lines[1:])])
    points = list(lines[0].values())
    typical = float(np.median([abs(point.value) for point in points] or [1.0]))
    divisor, unit = readable_unit(typical, main.unit)
    own_places = {item.run: places[item.run] for item in own_runs}
    return msgspec.json.encode(
        {
            "unit": unit,
            "caption": max(captions, key=len, default=""),
            "commits": [short_commit(item.commit) for item in axis],
            "times": [
                f"{item.committed_at or item.started_at:%Y-%m-%d %H:%M} UTC" for item in axis
            ],
            "messages": [_note(public.apply(item.message or "", "message")) for item in axis],
            "lines": [
                {
                    "x": [places[item.run] for item in line],
                    "y": [point.value / divisor for point in line.values()],
                    "runs": [item.run for item in line],
                    "hosts": _host_notes(series, line),
                }
                for series, line in zip(drawn, lines, strict=True)
            ],
            "spread": [[end / divisor for end in point.spread] for point in points],
            "changes": [
                {"x": x, "before": a / divisor, "after": b / divisor, "worse": worse, "text": text}
                for x, a, b, worse, text in shift_marks(main, own_places)
            ],
            "failures": [
                {"x": places[item.run], "run": item.run, "text": _note(reason)}
                for item, reason in failures.items()
            ],
            "systems": _system_changes(main, points, places, public),
        }
    )


def _read_line(series: Series) -> dict[AxisRun, Point]:
    columns = (*AXIS_RUN_FIELDS, "value", "run__software", "samples")
    line = {}
    for *fields, value, software, samples in included_results(series).values_list(*columns):
        at = AxisRun(*fields)
        line[at] = Point(at.run, at.commit, value, at.started_at, software, unpack_floats(samples))
    return line


def _host_notes(series: Series, line: dict[AxisRun, Point]) -> dict[int, str]:
    """By run id, where the host was unusual in a way that bears on the series."""
    notes = {item.run: note for item in line if (note := describe_host(item.host_factor))}
    return notes if notes and has_adjustment(series) else {}


def _read_failures(series: Series, public: PublicFilter) -> dict[AxisRun, str]:
    failures = Failure.objects.filter(
        run__track=series.track_id,
        run__exclusion=None,
        run__failure_count__gt=0,
        kind=Failure.Kind.ERROR,
        case_key=series.case_key,
        metric__in=("", series.metric),
    )
    rows = failures.values_list(*AXIS_RUN_FIELDS, "reason")
    return {AxisRun(*fields): public.apply(reason, "reason") for *fields, reason in rows}


def _note(text: str) -> str:
    return text.partition("\n")[0][:NOTE_CHARS]


def _build_axis(lines: list[set[AxisRun]]) -> tuple[list[AxisRun], dict[int, int]]:
    """The axis, and each run's place on it. Lines share a place where they share a revision."""
    slots: dict[tuple[str | int, int], list[AxisRun]] = {}
    for line in lines:
        repeats: Counter[str | int] = Counter()
        for item in sorted(line):
            name = item.commit or item.run
            repeats[name] += 1
            slots.setdefault((name, repeats[name]), []).append(item)
    ordered = sorted(slots.values())
    places = {item.run: place for place, items in enumerate(ordered) for item in items}
    return [items[0] for items in ordered], places


def _system_changes(
    series: Series, points: list[Point], places: dict[int, int], public: PublicFilter
) -> list[dict[str, Any]]:
    described = [point for point in points if point.software]
    steps = [(a.run, b.run) for a, b in pairwise(described) if a.software != b.software]
    merged = series.track.runs.exclude(uploaded_environment__in=("", series.track.environment))
    names = dict(merged.values_list("id", "uploaded_environment"))
    joins = [(a.run, b.run) for a, b in pairwise(points) if names.get(a.run) != names.get(b.run)]
    steps = list(dict.fromkeys(steps[-MAX_SYSTEM_CHANGES:] + joins[-MAX_SYSTEM_CHANGES:]))
    stored = read_systems({run for step in steps for run in step})
    systems = {run: public.apply(system, "system") for run, system in stored.items()}
    marks = []
    for before, after in steps:
        if found := differences(systems.get(before, {}), systems.get(after, {})):
            lines = [f"{d.key}: {d.before or 'none'} → {d.after or 'none'}" for d in found[:6]]
            lines = [line[:NOTE_CHARS] for line in lines]
            marks.append({"x": places[after], "run": after, "lines": lines})
    return marks
