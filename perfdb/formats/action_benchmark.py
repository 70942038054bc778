"""github-action-benchmark: its custom JSON, and the history that it keeps in data.js."""

import re
from typing import Any

from msgspec import Struct

from perfdb.formats import go
from perfdb.formats.fields import convert_lax, first_item, non_empty, number, to_datetime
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
    documents = [
        _to_run(suite, run, f"entries.{suite}[{index}]")
        for suite, runs in suites.items()
        for index, run in enumerate(convert_lax(runs, list[Run], f"entries.{suite}"))
    ]
    if not documents:
        raise InvalidInput("the history holds no runs", "entries")
    return documents


def _to_run(suite: str, run: Run, place: str) -> RunDocument:
    if run.tool == "go":
        entries = _go_entries(run.benches, f"{place}.benches")
    else:
        benches = _without_aggregates(run.benches) if run.tool == "googlecpp" else run.benches
        entries = [
            _to_entry(bench, _direction(run.tool, bench.unit), f"{place}.benches[{index}]")
            for index, bench in enumerate(benches)
        ]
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
    # The action gives a tool one direction, but JMH and Go write both times and rates.
    if not tool or parse_unit(unit or "").better:
        return None
    return "higher" if tool in BIGGER_IS_BETTER else "lower"


def _to_entry(bench: Bench, better: Better | None, place: str) -> Entry:
    value = None if bench.value is None else number(bench.value, f"{place}.value")
    metric = Metric("value", value, (bench.unit or "").strip(), better)
    extras = non_empty(range=bench.range, extra=bench.extra)
    return Entry(bench.name, metrics=[metric], extras=extras)


def _go_entries(benches: list[Bench], place: str) -> list[Entry]:
    """A result is stored with the rest of its line as the unit, then again for each metric."""
    lines = {bench.name for bench in benches if len((bench.unit or "").split()) > 1}
    entries = []
    for index, bench in enumerate(benches):
        name = bench.name.removesuffix(f" - {bench.unit}")
        if name != bench.name and name in lines:
            continue
        pairs = go.read_pairs(f"{bench.value} {bench.unit or ''}".split())
        if pairs is None:
            raise InvalidInput("expected a value and a unit", f"{place}[{index}]")
        cpus = re.search(r"\b(\d{1,5}) procs", str(bench.extra))
        metrics = [go.to_metric(unit, [value], _direction("go", unit)) for value, unit in pairs]
        entries.append(Entry(name, non_empty(procs=cpus and cpus[1]), metrics=metrics))
    return entries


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
