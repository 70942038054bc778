"""What the interactive chart draws: of a long history, as much as a screen can show."""

from bisect import bisect_left
from collections.abc import Sequence

import msgspec
import numpy as np

from perfdb.alerts.history_chart import History, Zoom, read_history
from perfdb.charts.thinning import thin
from perfdb.measure.display import readable_unit, short_commit
from perfdb.results.adjusted_values import describe_host, has_adjustment
from perfdb.results.bulk import among
from perfdb.results.history import Point
from perfdb.results.models import Run, Series
from perfdb.results.public_fields import PublicFilter

NOTE_CHARS = 90
# About three pixels each on a desktop. A line with up to twice as many points is sent whole.
COLUMNS = 400
# On either side of a zoom, so that dragging the axis has something to show.
OUTER_COLUMNS = 40


def encode(
    main: Series, overlays: Sequence[Series], *, public: PublicFilter, adjusted: bool, zoom: Zoom
) -> bytes:
    """Each `x` is a place on the whole axis. `commits`, `times` and `messages` describe `places`,
    which is all of them unless the history is `thinned`."""
    history = read_history(main, overlays, adjusted=adjusted, public=public)
    places, window = history.places, history.window(zoom) or range(len(history.axis))
    flagged = _flagged_places(history) | set(window[:1]) | set(window[-1:])
    lines = [_thin_line(line, places, window, flagged) for line in history.lines]
    failures = _thin_failures(history, window)
    runs = {point.run for line in lines for point in line} | set(failures)
    shown = sorted(flagged | {places[run] for run in runs})
    axis = [history.axis[place] for place in shown]
    facts = Run.objects.filter(among("id", runs | {run.id for run in axis}))
    messages, hosts = {}, {}
    for run, message, factor in facts.values_list("id", "revision__message", "host_factor"):
        messages[run], hosts[run] = message or "", describe_host(factor)
    typical = float(np.median([abs(point.value) for point in history.lines[0]] or [1.0]))
    divisor, unit = readable_unit(typical, main.unit)
    return msgspec.json.encode(
        {
            "unit": unit,
            "caption": history.caption,
            "thinned": max(len(line) for line in (*history.lines, history.failures)) > 2 * COLUMNS,
            "length": len(history.axis),
            "places": shown,
            "commits": [short_commit(run.commit) for run in axis],
            "times": [f"{run.date:%Y-%m-%d %H:%M} UTC" for run in axis],
            "messages": [_note(public.apply(messages[run.id], "message")) for run in axis],
            "lines": [
                {
                    "x": [places[point.run] for point in line],
                    "y": [point.value / divisor for point in line],
                    "runs": [point.run for point in line],
                    "hosts": _host_notes(series, line, hosts),
                }
                for series, line in zip([main, *overlays], lines, strict=True)
            ],
            "spread": [[end / divisor for end in point.spread] for point in lines[0]],
            "changes": [
                {"x": x, "before": a / divisor, "after": b / divisor, "worse": worse, "text": text}
                for x, a, b, worse, text in history.changes
            ],
            "failures": [
                {"x": places[run], "run": run, "text": _note(public.apply(reason, "reason"))}
                for run, reason in failures.items()
            ],
            "systems": [
                {"x": places[each.run], "run": each.run, "lines": each.text.split("\n")}
                for each in history.markers
                if each.kind == "system" and each.run
            ],
            "notes": [
                {"x": history.place_of(each), "run": each.run, "kind": each.kind, "text": each.text}
                for each in history.markers
                if each.kind != "system"
            ],
        }
    )


def _flagged_places(history: History) -> set[int]:
    marked = {history.places[each.run] for each in history.markers if each.run}
    return marked | {change.place for change in history.changes}


def _thin_line(
    line: list[Point], places: dict[int, int], window: range, flagged: set[int]
) -> list[Point]:
    """The points on both sides of each flagged place stay."""
    if len(line) <= 2 * COLUMNS:
        return line
    xs, values = [places[point.run] for point in line], [point.value for point in line]
    start, end = bisect_left(xs, window.start), bisect_left(xs, window.stop)
    parts = [(0, start, OUTER_COLUMNS), (start, end, COLUMNS), (end, len(line), OUTER_COLUMNS)]
    kept = {a + index for a, b, columns in parts for index in thin(values[a:b], columns).tolist()}
    kept |= {bisect_left(xs, place) - back for place in flagged for back in (0, 1)}
    return [line[index] for index in sorted(kept) if 0 <= index < len(line)]


def _thin_failures(history: History, window: range) -> dict[int, str]:
    """Of many, one for each column of the screen that has any."""
    if len(history.failures) <= 2 * COLUMNS:
        return history.failures
    columns = {}
    for run in history.failures:
        if (place := history.places[run]) in window:
            columns[(place - window.start) * 2 * COLUMNS // len(window)] = run
    return {run: history.failures[run] for run in columns.values()}


def _host_notes(series: Series, line: list[Point], hosts: dict[int, str]) -> dict[int, str]:
    """By run id, where the host was unusual in a way that bears on the series."""
    notes = {point.run: hosts[point.run] for point in line if hosts[point.run]}
    return notes if notes and has_adjustment(series) else {}


def _note(text: str) -> str:
    return text.partition("\n")[0][:NOTE_CHARS]
