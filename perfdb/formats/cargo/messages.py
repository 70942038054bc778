"""The JSON lines of `cargo criterion --message-format=json`, and of libtest's `--format json`."""

import json
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from perfdb.formats.cargo.criterion import to_metric
from perfdb.formats.fields import convert_lax, number_duplicates
from perfdb.formats.logs import Line
from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Entry, Metric, RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.units import parse_unit

MARKER = re.compile(r'"reason": ?"benchmark-complete"|"type": ?"bench", ?"name"')
MESSAGE = re.compile(r'\s{0,9}\{ ?"(reason|type)": ?"(benchmark-complete|bench|test)"')


class Estimate(Struct):
    estimate: float
    unit: str = "ns"


class Throughput(Struct):
    per_iteration: float
    unit: str


class Completed(Struct):
    id: str
    typical: Estimate
    median: Estimate | None = None
    unit: str = "ns"
    iteration_count: list[float] = []
    measured_values: list[float] = []
    throughput: list[Throughput] = []


class Event(Struct):
    name: str
    event: str = ""
    median: float | None = None
    # Libtest's key says MiB, but the number is the one that its text calls MB/s.
    mib_per_second: float | None = None


def recognises(text: str) -> bool:
    return bool(MARKER.search(text))


def is_message_list(data: Any) -> bool:
    """Messages that a JSON tool has laid out anew, or gathered in a list."""
    items = data if isinstance(data, list) else [data]
    return any(isinstance(i, dict) and i.get("reason") == "benchmark-complete" for i in items)


def read_message_list(data: Any, options: ReadOptions) -> list[RunDocument]:
    items = data if isinstance(data, list) else [data]
    entries = [
        _from_criterion(item, f"[{index}]")
        for index, item in enumerate(items)
        if isinstance(item, dict) and is_message_list(item)
    ]
    number_duplicates(entries)
    return [RunDocument(entries)]


def read_lines(lines: list[Line], whole_lines: list[str]) -> Iterator[Entry]:
    for number, start in lines:
        if not (found := MESSAGE.match(start)):
            continue
        place = f"line {number}"
        try:
            data = json.loads(whole_lines[number - 1])
        except ValueError:
            raise InvalidInput("not a whole JSON message", place) from None
        if found[1] == "reason":
            yield _from_criterion(data, place)
        elif entry := _from_libtest(convert_lax(data, Event, place)):
            yield entry


def _from_criterion(data: Any, place: str) -> Entry:
    done = convert_lax(data, Completed, place)
    counts, totals = done.iteration_count, done.measured_values
    if len(counts) != len(totals) or not all(count > 0 for count in counts):
        raise InvalidInput("needs a positive iteration count for each measured value", place)
    samples = [total / count for total, count in zip(totals, counts, strict=True)]
    central = done.median or done.typical
    entry = Entry(done.id, metrics=[to_metric(done.unit, central.estimate, samples)])
    base, scale = parse_unit(central.unit)
    for work in done.throughput[:2] if base == "s" and central.estimate * scale > 0 else ():
        rate = work.per_iteration / (central.estimate * scale)
        label = "throughput" if len(entry.metrics) < 2 else "rate"
        entry.metrics.append(Metric(label, rate, "B/s" if work.unit == "bytes" else "1/s"))
    return entry


def _from_libtest(event: Event) -> Entry | None:
    if event.median is not None:
        metrics = [Metric("wall_time", event.median, "ns")]
        if event.mib_per_second:
            metrics.append(Metric("throughput", event.mib_per_second, "MB/s"))
        return Entry(event.name, metrics=metrics)
    if event.event == "failed":
        return Entry(event.name, error="failed")
    return Entry(event.name, skipped="ignored") if event.event == "ignored" else None
