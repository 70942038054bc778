"""The `metrics-*.json` of TorchBench's user benchmarks."""

import re
from typing import Any

from msgspec import Struct

from perfdb.formats.fields import convert_lax, non_empty
from perfdb.formats.logs import NUMBER, to_number
from perfdb.formats.options import ReadOptions
from perfdb.formats.unit_names import unit_in_name
from perfdb.measure.document import Better, Commit, Entry, Metric, RunDocument
from perfdb.measure.limit_checks import check_entry_count

# The keys of test_bench, and of torch-nightly.
CONFIGURATION = re.compile(
    r"model=(?P<model>[^,]*), test=(?P<test>[^,]*), device=(?P<device>[^,]*), bs=(?P<bs>[^,]*), "
    r"extra_args=(?P<extra_args>.*), metric=(?P<metric>\w+)"
)
NIGHTLY = re.compile(
    r"test_(?P<test>\w+)\[(?P<model>.+)-(?P<device>\w+)-(?P<mode>\w+)\]_(?P<metric>\w+)"
)
# TorchBench divides a memory in MiB by 1024.
METRICS: dict[str, tuple[str, str, Better | None]] = {
    **dict.fromkeys(("latencies", "latency"), ("wall_time", "ms", None)),
    **dict.fromkeys(("cpu_peak_mem", "cmem"), ("cpu_peak_mem", "GiB", None)),
    **dict.fromkeys(("gpu_peak_mem", "gmem"), ("gpu_peak_mem", "GiB", None)),
    "throughputs": ("throughput", "1/s", None),
    "speedup": ("speedup", "x", "higher"),
}
SKIPS = {"not_implemented", "skip_by_dryrun", "NotImplemented", "pass_due_to_skip"}


class File(Struct):
    name: str
    metrics: dict[str, float | str | list[float] | None]
    environ: dict[str, Any] = {}


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and {"name", "environ", "metrics"} <= data.keys()


def read(data: Any, options: ReadOptions) -> list[RunDocument]:
    file = convert_lax(data, File)
    check_entry_count(len(file.metrics))
    cases: dict[tuple[str, str], Entry] = {}
    for key, value in file.metrics.items():
        name, params, metric = _split(key)
        entry = cases.setdefault((name, repr(params)), Entry(name, params))
        if isinstance(value, str) and value in SKIPS:
            entry.skipped = value
        else:
            entry.metrics.append(_to_metric(metric or key, bool(metric), value))
    for entry in cases.values():
        # A model that fails has its error in place of each of its metrics.
        if entry.metrics and all(metric.error for metric in entry.metrics):
            entry.error, entry.metrics = entry.metrics[0].error, []
        entry.skipped = None if entry.metrics or entry.error else entry.skipped
    environ, commit = file.environ, file.environ.get("pytorch_git_version")
    system = non_empty(
        gpus=[{"model": environ["device"]}] if environ.get("device") else None,
        software=non_empty(
            torch=environ.get("pytorch_version"), triton=environ.get("triton_version")
        ),
    )
    revision = Commit(str(commit)) if commit and commit != "unknown" else None
    return [RunDocument(list(cases.values()), file.name, commit=revision, system=system)]


def _split(key: str) -> tuple[str, dict[str, Any], str]:
    """Model, params and metric. Other benchmarks make up their own keys."""
    if len(key) > 1_000 or not (found := CONFIGURATION.fullmatch(key) or NIGHTLY.fullmatch(key)):
        return key, {}, ""
    params = {name: text for name, text in found.groupdict().items() if text not in ("None", "[]")}
    return params.pop("model", "None"), params, params.pop("metric", "None")


def _to_metric(label: str, named: bool, value: float | str | list[float] | None) -> Metric:
    name, unit, better = METRICS.get(label, (label, unit_in_name(label)[1], None))
    name = name if named else "value"
    if value == "pass":
        return Metric(name, 1, "pass", "higher")
    if isinstance(value, str) and re.fullmatch(NUMBER, value):
        value = to_number(value)
    if value is None or isinstance(value, str):
        return Metric(name, error=value or "failed")
    if isinstance(value, list):
        return Metric(name, None, unit, better, value)
    return Metric(name, value, unit, better)
