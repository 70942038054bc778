"""pyperf's and pyperformance's JSON."""

from typing import Any

from msgspec import Struct

from perfdb.formats.fields import convert_lax, first_item, non_empty, to_datetime
from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Commit, Entry, Metric, RunDocument
from perfdb.measure.errors import InvalidInput


class Metadata(Struct):
    name: str | None = None
    unit: str = "second"
    date: str | None = None
    hostname: str | None = None
    platform: str | None = None
    cpu_model_name: str | None = None
    cpu_count: int | None = None
    python_version: str | None = None
    commit_id: str | None = None
    commit_branch: str | None = None
    commit_date: str | None = None


class Process(Struct):
    values: list[float] = []
    metadata: dict[str, Any] = {}


class Benchmark(Struct):
    runs: list[Process]
    metadata: dict[str, Any] = {}


class File(Struct):
    benchmarks: list[Benchmark]
    metadata: dict[str, Any] = {}


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and "runs" in first_item(data.get("benchmarks"))


def read(data: Any, options: ReadOptions) -> list[RunDocument]:
    file = convert_lax(data, File)
    entries, described = [], []
    for index, benchmark in enumerate(file.benchmarks):
        # Keys that all runs or all benchmarks share are moved up a level.
        own = benchmark.runs[0].metadata if benchmark.runs else {}
        place = f"benchmarks[{index}].metadata"
        metadata = convert_lax(file.metadata | benchmark.metadata | own, Metadata, place)
        if not metadata.name:
            raise InvalidInput("this field is required", f"{place}.name")
        values = [value for process in benchmark.runs for value in process.values]
        entries.append(_to_entry(metadata.name, metadata.unit, values))
        described.append(metadata)
    first = described[0] if described else Metadata()
    commit_time = to_datetime(first.commit_date, "metadata.commit_date")
    run = RunDocument(
        entries,
        branch=first.commit_branch,
        commit=Commit(first.commit_id, time=commit_time) if first.commit_id else None,
        started_at=to_datetime(first.date, "metadata.date"),
        system=non_empty(
            hostname=first.hostname,
            platform=non_empty(description=first.platform),
            cpu=non_empty(model=first.cpu_model_name, cores=first.cpu_count),
            software=non_empty(python=first.python_version),
        ),
    )
    return [run]


def _to_entry(name: str, unit: str, values: list[float]) -> Entry:
    if not values:
        return Entry(name, skipped="the file holds only its calibration")
    if unit == "second":
        return Entry(name, samples=values)
    if unit == "byte":
        return Entry(name, metrics=[Metric("memory", unit="B", samples=values)])
    return Entry(name, metrics=[Metric("value", unit=unit, samples=values)])
