"""The records of PyTorch's benchmark database, schema v3."""

import re
from typing import Any

from msgspec import Struct, field

from perfdb.formats.fields import as_params, convert_lax, first_item, non_empty, to_datetime
from perfdb.formats.options import ReadOptions
from perfdb.formats.unit_names import unit_in_name
from perfdb.measure.document import Better, Commit, Entry, Metric, RunDocument
from perfdb.measure.units import parse_unit

DIRECTION_WORDS: dict[Better, set[str]] = {
    "higher": {"speedup", "throughput", "accuracy", "bandwidth", "flops", "tflops", "compression"},
    "lower": {"latency", "time", "duration", "memory", "mem", "instruction", "loss", "error"},
}
# These keys of a metric's `extra_info` describe its value, not which metric it is.
NOT_IDENTITY = {"unit", "benchmark_values"}


class Benchmark(Struct):
    name: str
    mode: str | None = None
    dtype: str | None = None
    extra_info: dict[str, Any] | None = None


class Model(Struct):
    name: str | None = None
    backend: str | None = None
    extra_info: dict[str, Any] | None = None


class Measured(Struct):
    name: str
    benchmark_values: list[float] | None = None
    target_value: float | None = None
    extra_info: dict[str, Any] | None = None


class Record(Struct):
    benchmark: Benchmark
    metric: Measured
    model: Model = field(default_factory=Model)
    head_sha: str | None = None
    head_branch: str | None = None
    timestamp: float | str | None = None
    workflow_id: int | str | None = None
    run_attempt: int | str | None = None
    runners: list[dict[str, Any]] = []


def recognises(data: Any) -> bool:
    record = data if isinstance(data, dict) else first_item(data)
    metric = record.get("metric")
    return "benchmark" in record and isinstance(metric, dict) and "name" in metric


def read(data: Any, options: ReadOptions) -> list[RunDocument]:
    runs: dict[tuple[object, ...], RunDocument] = {}
    records = convert_lax([data] if isinstance(data, dict) else data, list[Record])
    for index, record in enumerate(records):
        runner = record.runners[0] if record.runners else {}
        kind = str(runner.get("type") or "") or None
        key = (record.head_sha, record.head_branch, record.workflow_id, record.run_attempt, kind)
        if key not in runs:
            runs[key] = RunDocument(
                [],
                environment=kind,
                branch=(record.head_branch or "").removeprefix("refs/heads/") or None,
                commit=Commit(record.head_sha) if record.head_sha else None,
                started_at=to_datetime(record.timestamp, f"[{index}].timestamp"),
                system=_describe_system(runner),
            )
        runs[key].entries.append(_to_entry(record))
    return list(runs.values()) or [RunDocument([])]


def _to_entry(record: Record) -> Entry:
    benchmark, model, measured = record.benchmark, record.model, record.metric
    params = non_empty(
        benchmark=benchmark.name, mode=benchmark.mode, dtype=benchmark.dtype, backend=model.backend
    )
    for owner, info in (("benchmark", benchmark), ("model", model), ("metric", measured)):
        for key, value in non_empty(**info.extra_info or {}).items():
            if owner != "metric" or key not in NOT_IDENTITY:
                params[key if params.get(key, value) == value else f"{owner}.{key}"] = value
    entry = Entry(model.name or benchmark.name, as_params(params))
    if not measured.benchmark_values:
        entry.warnings = [f"{measured.name}: the record holds no values"]
        return entry
    stated = str((measured.extra_info or {}).get("unit") or "")
    unit = stated or unit_in_name(measured.name)[1]
    words = set(re.findall(r"[a-z]+", measured.name.lower()))
    named = [better for better, markers in DIRECTION_WORDS.items() if words & markers]
    better = named[0] if len(named) == 1 and not parse_unit(unit).better else None
    if better or unit != stated:
        reading = f"{better} is better" if better else f"the unit is {unit}"
        entry.warnings = [f"{measured.name}: going by its name, {reading}"]
    entry.metrics = [Metric(measured.name, None, unit, better, measured.benchmark_values)]
    entry.extras = non_empty(**{f"{measured.name} target": measured.target_value})
    return entry


def _describe_system(runner: dict[str, Any]) -> dict[str, Any]:
    gpu = non_empty(model=runner.get("gpu_info"), count=runner.get("gpu_count") or None)
    return non_empty(
        hostname=runner.get("name"),
        cpu=non_empty(model=runner.get("cpu_info"), cores=runner.get("cpu_count")),
        gpus=[gpu] if "model" in gpu else None,
    )
