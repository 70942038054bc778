"""What `BenchmarkTools.save` writes, also inside PkgBenchmark's results. Times are in ns."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from perfdb.formats.fields import convert_lax, first_item, non_empty, number_duplicates
from perfdb.formats.logs import collect
from perfdb.formats.options import ReadOptions
from perfdb.measure import limits
from perfdb.measure.codec import TOO_DEEP, load_json
from perfdb.measure.document import Commit, Entry, Metric, RunDocument
from perfdb.measure.errors import InvalidInput

Saved = tuple[str, dict[str, Any]]
"""A type's name, and its fields."""


class Trial(Struct):
    """An estimate has one time in place of the samples."""

    times: list[float] = []
    time: float | None = None
    memory: float | None = None
    allocs: float | None = None


class PackageResults(Struct):
    benchmarkgroup: str
    commit: str = ""


def recognises(data: Any) -> bool:
    if isinstance(data, dict):
        return isinstance(data.get("benchmarkgroup"), str)
    return "BenchmarkTools" in first_item(data)


def read(data: Any, options: ReadOptions) -> list[RunDocument]:
    commit = None
    if isinstance(data, dict):
        package = convert_lax(data, PackageResults)
        data = load_json(package.benchmarkgroup)
        commit = (
            Commit(package.commit) if package.commit not in ("", "dirty", "non gitrepo") else None
        )
    versions, values = convert_lax(data, tuple[dict[str, Any], list[Saved]])
    entries = collect(entry for saved in values for entry in _entries(saved, []))
    number_duplicates(entries)
    software = non_empty(julia=versions.get("Julia"), benchmarktools=versions.get("BenchmarkTools"))
    return [RunDocument(entries, commit=commit, system=non_empty(software=software))]


def _entries(saved: Saved, path: list[str]) -> Iterator[Entry]:
    kind, name = saved[0].removeprefix("BenchmarkTools."), "/".join(path) or "trial"
    if len(path) > limits.NESTING:
        raise InvalidInput(TOO_DEEP)
    if kind == "BenchmarkGroup":
        for key, member in convert_lax(saved[1].get("data"), dict[str, Saved], name).items():
            yield from _entries(member, [*path, key[: limits.NAME_CHARS + 1]])
    elif kind in ("Trial", "TrialEstimate"):
        trial = convert_lax(saved[1], Trial, name)
        metrics = [Metric("wall_time", trial.time, "ns", samples=trial.times)]
        if trial.memory is not None:
            metrics.append(Metric("memory", trial.memory, "B"))
        if trial.allocs is not None:
            metrics.append(Metric("allocs", trial.allocs, "allocs", "lower"))
        yield Entry(name, metrics=metrics)
    else:
        reason = f"a {kind[:60]} holds no times; save what `run(suite)` returns, or its median"
        raise InvalidInput(reason, name)
