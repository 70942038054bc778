"""Google Benchmark's JSON (`--benchmark_format` or `--benchmark_out`)."""

from typing import Any, Literal

from msgspec import Struct

from perfdb.formats.fields import (
    add_params,
    convert_lax,
    first_item,
    non_empty,
    number_duplicates,
    program_name,
    to_datetime,
    to_sampled_metric,
)
from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Commit, Entry, RunDocument
from perfdb.measure.errors import InvalidInput

PER_SECOND = {"ns": 1e9, "us": 1e6, "ms": 1e3, "s": 1.0}
COUNTER_UNITS = {
    "bytes_per_second": "B/s",
    "items_per_second": "1/s",
    "max_bytes_used": "B",
    "total_allocated_bytes": "B",
    "net_heap_growth": "B",
}
AGGREGATES = ("mean", "median", "stddev", "cv")
BOOKKEEPING = {"per_family_instance_index", "repetitions", "repetition_index", "threads"}
COMMIT_KEYS = ("commit", "git_commit", "git_sha", "git_hash", "commit_id", "commit_hash")


class Row(Struct):
    name: str
    run_name: str | None = None
    run_type: str | None = None
    aggregate_name: str | None = None
    family_index: int | None = None
    iterations: int | None = None
    real_time: float | None = None
    cpu_time: float | None = None
    time_unit: Literal["ns", "us", "ms", "s"] = "ns"
    label: str | None = None
    error_occurred: bool = False
    error_message: str = ""
    skipped: bool = False
    skip_message: str = ""


class File(Struct):
    benchmarks: list[dict[str, Any]]
    context: dict[str, Any] = {}


Repetition = tuple[Row, dict[str, float]]


def recognises(data: Any) -> bool:
    if not isinstance(data, dict) or not isinstance(data.get("benchmarks"), list):
        return False
    return "context" in data or "real_time" in first_item(data["benchmarks"])


def read(data: Any, options: ReadOptions) -> list[RunDocument]:
    file = convert_lax(data, File)
    cases: dict[tuple[str, int | None], list[Repetition]] = {}
    names = {str(raw.get("name")) for raw in file.benchmarks}
    for index, raw in enumerate(file.benchmarks):
        row = convert_lax(raw, Row, f"benchmarks[{index}]")
        stem, _, suffix = row.name.rpartition("_")
        aggregated = f"{stem}_stddev" in names and f"{stem}_mean" in names
        if row.run_type is None and aggregated and suffix in AGGREGATES:
            # CSV, and releases before 1.5, mark an aggregate by its name alone.
            row.run_name, row.run_type, row.aggregate_name = stem, "aggregate", suffix
        if row.real_time is not None or row.error_occurred or row.skipped:
            counters = convert_lax(_counters(raw), dict[str, float], f"benchmarks[{index}]")
            key = (row.run_name or row.name, row.family_index)
            cases.setdefault(key, []).append((row, counters))
        elif row.run_type != "aggregate" and suffix not in ("BigO", "RMS"):
            raise InvalidInput("this field is required", f"benchmarks[{index}].real_time")
    entries = [_to_entry(name, rows) for (name, _), rows in cases.items()]
    number_duplicates(entries)
    for entry, rows in zip(list(entries), cases.values(), strict=True):
        errors = [row.error_message for row, _ in rows if row.error_occurred]
        if errors and entry.error is None:
            reason = f"{len(errors)} of its repetitions failed: {errors[0]}"
            entries.append(Entry(entry.name, entry.params, error=reason))
    for entry in entries:
        add_params(entry, executable=program_name(file.context.get("executable")))
    return [_to_run(entries, file.context)]


def _counters(raw: dict[str, Any]) -> dict[str, Any]:
    others = {*Row.__struct_fields__, *BOOKKEEPING}
    return {key: raw[key] for key in raw if type(raw[key]) in (int, float) and key not in others}


def _to_entry(name: str, rows: list[Repetition]) -> Entry:
    good = [each for each in rows if not (each[0].error_occurred or each[0].skipped)]
    chosen = (
        [each for each in good if each[0].run_type != "aggregate"]
        or [each for each in good if each[0].aggregate_name == "median"]
        or [each for each in good if each[0].aggregate_name == "mean"]
    )
    if not chosen:
        if failed := next((row for row, _ in rows if row.error_occurred), None):
            return Entry(name, error=failed.error_message)
        return Entry(name, skipped=rows[0][0].skip_message or "the file has no time for it")
    samples: dict[str, list[float]] = {}
    for row, counters in chosen:
        for key, time in (("wall_time", row.real_time), ("cpu_time", row.cpu_time)):
            if time is not None:
                samples.setdefault(key, []).append(time / PER_SECOND[row.time_unit])
        for key, value in counters.items():
            samples.setdefault(f"{key} counter" if key == "wall_time" else key, []).append(value)
    first, times = chosen[0][0], samples.pop("wall_time")
    units = COUNTER_UNITS | {"cpu_time": "s"}
    return Entry(
        name,
        # An aggregate's `iterations` counts repetitions.
        iters=None if first.run_type == "aggregate" else first.iterations,
        wall_time=times[0] if len(times) == 1 else None,
        samples=times if len(times) > 1 else [],
        extras=non_empty(label=first.label),
        metrics=[
            to_sampled_metric(key, values, units.get(key, "")) for key, values in samples.items()
        ],
    )


def _to_run(entries: list[Entry], context: dict[str, Any]) -> RunDocument:
    commit = next((str(context[key]) for key in COMMIT_KEYS if context.get(key)), None)
    date = context.get("date")
    # Old releases wrote the date in the locale's own way.
    readable = isinstance(date, str) and date[:4].isdecimal() and date[4:5] == "-"
    system = non_empty(
        hostname=context.get("host_name"),
        cpu=non_empty(cores=context.get("num_cpus"), scaling=context.get("cpu_scaling_enabled")),
        software=non_empty(google_benchmark=context.get("library_version")),
        build=non_empty(library=context.get("library_build_type")),
        readings=non_empty(mhz=context.get("mhz_per_cpu"), load_average=context.get("load_avg")),
    )
    return RunDocument(
        entries,
        commit=Commit(commit) if commit else None,
        started_at=to_datetime(date, "context.date") if readable else None,
        system=system,
    )
