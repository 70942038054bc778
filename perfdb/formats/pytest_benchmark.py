"""pytest-benchmark's JSON (`--benchmark-json` or `--benchmark-save`)."""

from typing import Any

from msgspec import Struct, field

from perfdb.formats.fields import convert_lax, non_empty, number_duplicates, to_datetime
from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Commit, Entry, FormerCase, RunDocument
from perfdb.measure.measurements import without_addresses

NO_COMMIT = (None, "", "unversioned", "unknown")


class Stats(Struct):
    median: float
    iterations: int | None = None
    data: list[float] = []


class Benchmark(Struct):
    fullname: str
    stats: Stats
    group: Any = None
    extra_info: dict[str, Any] = {}


class CommitInfo(Struct):
    id: str | None = None
    time: str | None = None
    branch: str | None = None
    dirty: bool = False


class File(Struct):
    benchmarks: list[Benchmark]
    machine_info: dict[str, Any] = {}
    commit_info: CommitInfo = field(default_factory=CommitInfo)
    datetime: str | None = None


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and "machine_info" in data and "benchmarks" in data


def read(data: Any, options: ReadOptions) -> list[RunDocument]:
    file = convert_lax(data, File)
    # The id in `fullname` is the key. `params` can hold an object's address, which never repeats.
    entries = [
        Entry(
            without_addresses(benchmark.fullname),
            iters=benchmark.stats.iterations,
            wall_time=benchmark.stats.median,
            samples=benchmark.stats.data,
            extras=non_empty(group=benchmark.group) | benchmark.extra_info,
        )
        for benchmark in file.benchmarks
    ]
    for entry, benchmark in zip(entries, file.benchmarks, strict=True):
        # With `ids=repr`, the id can hold one too.
        if entry.name != benchmark.fullname:
            entry.renamed_from = [FormerCase(benchmark.fullname)]
    number_duplicates(entries)
    run = RunDocument(entries, started_at=to_datetime(file.datetime, "datetime"))
    run.system = _describe_system(file.machine_info)
    info = file.commit_info
    if info.id and info.id not in NO_COMMIT:
        run.commit = Commit(info.id, time=to_datetime(info.time, "commit_info.time"))
        # Placeholders are "(detached head)" and "(unknown)".
        if info.branch and info.branch != "HEAD" and not info.branch.startswith("("):
            run.branch = info.branch
        if info.dirty:
            run.system["build"] = {"uncommitted_changes": True}
    return [run]


def _describe_system(machine: dict[str, Any]) -> dict[str, Any]:
    cpu = machine["cpu"] if isinstance(machine.get("cpu"), dict) else {}
    return non_empty(
        hostname=machine.get("node"),
        platform=non_empty(**{key: machine.get(key) for key in ("system", "release", "machine")}),
        cpu=non_empty(model=cpu.get("brand_raw") or cpu.get("brand"), cores=cpu.get("count")),
        software=non_empty(python=machine.get("python_version")),
    )
