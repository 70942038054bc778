"""github-action-benchmark: its custom JSON, and the history that it keeps in data.js."""

import re
from typing import Any

from msgspec import Struct

from perfdb.formats import action_go
from perfdb.formats.fields import (
    convert_lax,
    first_item,
    non_empty,
    number,
    number_duplicates,
    to_datetime,
)
from perfdb.formats.options import ReadOptions
from perfdb.measure.codec import load_json
from perfdb.measure.document import Better, Commit, Entry, Metric, RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.units import parse_unit

SCRIPT = re.compile(r"^[ \t]*window\.BENCHMARK_DATA\s{0,9}=", re.MULTILINE)
CUSTOM_TOOLS: dict[str, Better] = {
    "customBiggerIsBetter": "higher",
    "customSmallerIsBetter": "lower",
}
BIGGER_IS_BETTER = {"benchmarkjs", "pytest"}
# These write a benchmark once, so a second of one name is from another crate, suite or class.
NO_REPEATS = {"cargo", "catch2", "benchmarkjs", "benchmarkdotnet", "pytest", "julia"}
GOOGLE_AGGREGATES = ("mean", "median", "stddev", "cv", "BigO", "RMS")


class Bench(Struct):
    name: str
    value: float | str | None = None
    unit: str | None = None
    range: Any = None
    extra: Any = None


class Person(Struct):
    name: str | None = None


class Revision(Struct):
    id: str
    timestamp: str | None = None
    message: str | None = None
    author: Person | None = None


class Run(Struct):
    commit: Revision
    benches: list[Bench]
    date: float | None = None
    tool: str = ""


def recognises(data: Any) -> bool:
    if isinstance(data, dict):
        return isinstance(data.get("entries"), dict) and "lastUpdate" in data
    first = first_item(data)
    return "name" in first and bool({"value", "unit"} & first.keys()) and "entries" not in first


def read(data: Any, options: ReadOptions) -> list[RunDocument]:
    if isinstance(data, dict):
        return _read_history(data)
    # The option stands for the workflow's `tool` setting, which covers every unit.
    better = next((each for each in CUSTOM_TOOLS.values() if each == options.better), None)
    benches = convert_lax(data, list[Bench])
    for index, raw in enumerate(data):
        if "value" not in raw:
            raise InvalidInput("this field is required", f"[{index}].value")
    entries = [_to_entry(bench, better, f"[{index}]") for index, bench in enumerate(benches)]
    return [RunDocument(entries)]


def is_script(text: str) -> bool:
    return "window.BENCHMARK_DATA" in text and bool(SCRIPT.search(text))


def read_script(text: str, options: ReadOptions) -> list[RunDocument]:
    start = SCRIPT.search(text)
    if start is None:
        raise InvalidInput("expected JSON, or an assignment to window.BENCHMARK_DATA", "line 1")
    # Blanking the assignment keeps the lines and columns of errors true.
    blanked = re.sub(r"[^\n]", " ", text[: start.end()])
    return _read_history(load_json(blanked + text[start.end() :].rstrip().rstrip(";")))


def _read_history(data: Any) -> list[RunDocument]:
    history = convert_lax(data, dict[str, Any])
    suites = convert_lax(history.get("entries"), dict[str, Any], "entries")
    documents = []
    for suite, raw in suites.items():
        runs = convert_lax(raw, list[Run], f"entries.{suite}")
        own = [_to_run(suite, run, f"entries.{suite}[{index}]") for index, run in enumerate(runs)]
        action_go.name_packages([d for d, run in zip(own, runs, strict=True) if run.tool == "go"])
        documents += own
    if not documents:
        raise InvalidInput("the history holds no runs", "entries")
    return documents


def _to_run(suite: str, run: Run, place: str) -> RunDocument:
    if run.tool == "go":
        lines = ((b.name, f"{b.value} {b.unit or ''}", str(b.extra)) for b in run.benches)
        entries = action_go.read_entries(lines, f"{place}.benches")
    else:
        benches = _without_aggregates(run.benches) if run.tool == "googlecpp" else run.benches
        entries = [
            _to_entry(bench, _direction(run.tool, bench.unit), f"{place}.benches[{index}]")
            for index, bench in enumerate(benches)
        ]
    if run.tool in NO_REPEATS:
        number_duplicates(entries)
    commit = Commit(
        run.commit.id,
        time=to_datetime(run.commit.timestamp, f"{place}.commit.timestamp"),
        author=run.commit.author.name if run.commit.author else None,
        message=(run.commit.message or "").partition("\n")[0] or None,
    )
    started_at = to_datetime(run.date, f"{place}.date")
    return RunDocument(entries, suite, commit=commit, started_at=started_at)


def _direction(tool: str, unit: str | None) -> Better | None:
    if tool in CUSTOM_TOOLS:
        return CUSTOM_TOOLS[tool]
    # The action gives a tool one direction, but JMH writes both times and rates.
    if not tool or parse_unit(unit or "").better:
        return None
    return "higher" if tool in BIGGER_IS_BETTER else "lower"


def _to_entry(bench: Bench, better: Better | None, place: str) -> Entry:
    value = None if bench.value is None else number(bench.value, f"{place}.value")
    metric = Metric("value", value, (bench.unit or "").strip(), better)
    extras = non_empty(range=bench.range, extra=bench.extra)
    return Entry(bench.name, metrics=[metric], extras=extras)


def _without_aggregates(benches: list[Bench]) -> list[Bench]:
    """Google Benchmark's statistics are stored as if they were times, marked only by a suffix."""
    names = {bench.name for bench in benches}
    kept = []
    for bench in benches:
        stem, _, suffix = bench.name.rpartition("_")
        aggregated = {f"{stem}_mean", f"{stem}_stddev"} <= names or f"{stem}_BigO" in names
        if not aggregated or suffix not in GOOGLE_AGGREGATES:
            kept.append(bench)
        elif suffix == "median" and stem not in names:
            kept.append(Bench(stem, bench.value, bench.unit))
    return kept
