"""LNT's JSON reports, of format 2 and of the one before it."""

from typing import Any

from msgspec import Struct

from perfdb.formats.fields import convert_lax, non_empty, to_datetime, to_sampled_metric
from perfdb.formats.logs import collect
from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Commit, Entry, Metric, RunDocument

# The metrics of LNT's own schemas. Others are defined on the server, and not in a report.
UNITS = {"score": "score", "code_size": "B", "size": "B"}
SUFFIX_UNITS = {"_time": "s", "_bytes": "B"}
OLD_NAMES = {
    "compile": "compile_time",
    "exec": "execution_time",
    "exec_status": "execution_status",
    "mem": "mem_bytes",
    "size": "size_bytes",
    **{name: f"{name}_time" for name in ("sys", "user", "wall")},
}
ORDERS = ("llvm_project_revision", "run_order", "revision", "commit", "order")
NOT_METRICS = {"name", "id", "run_id", "hash", "profile"}
FAIL, EXPECTED_FAIL = 1, 2


class Report(Struct):
    machine: dict[str, Any]
    run: dict[str, Any]
    tests: list[dict[str, Any]]
    schema: str | None = None


class OldPart(Struct, rename="pascal"):
    name: str = ""
    info: dict[str, Any] = {}
    data: list[Any] = []


class OldReport(Struct, rename="pascal"):
    machine: OldPart
    run: dict[str, Any]
    tests: list[OldPart]


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and {"machine", "run", "tests"} <= {key.lower() for key in data}


def read(data: Any, options: ReadOptions) -> list[RunDocument]:
    is_old = isinstance(data, dict) and "Tests" in data
    report = _upgrade(convert_lax(data, OldReport)) if is_old else convert_lax(data, Report)
    machine, facts = report.machine, report.run
    entries = collect(_to_entry(test, f"tests[{at}]") for at, test in enumerate(report.tests))
    keys = [*ORDERS, *sorted(key for key in facts if key.endswith("_revision"))]
    order = next((str(facts[key]).strip() for key in keys if facts.get(key)), None)
    start = convert_lax(facts.get("start_time"), str | None, "run.start_time")  # type: ignore[arg-type]
    run = RunDocument(
        entries,
        report.schema,
        # In LNT a machine is a configuration, with its compiler and flags, and not a host.
        environment=str(machine.get("name") or "") or None,
        commit=Commit(order) if order else None,
        started_at=to_datetime(start, "run.start_time"),
        system=non_empty(
            hostname=machine.get("hostname"),
            platform=non_empty(description=machine.get("os"), machine=machine.get("hardware")),
        ),
    )
    return [run]


def _upgrade(old: OldReport) -> Report:
    """There each metric is a test, named `TAG.NAME.METRIC` or `TAG.NAME.METRIC.status`."""
    facts = convert_lax(old.run.get("Info", {}), dict[str, Any], "Run.Info")
    tests: dict[str, dict[str, Any]] = {}
    for test in old.tests:
        title = test.name.removeprefix(f"{facts.get('tag')}.")
        name, _, metric = title.removesuffix(".status").rpartition(".")
        metric += "_status" if title.endswith(".status") else ""
        own = tests.setdefault(name or title, {"name": name or title})
        if metric not in NOT_METRICS:
            own.setdefault(OLD_NAMES.get(metric, metric), []).extend(test.data)
    machine = old.machine.info | {
        "name": old.machine.name,
        "hostname": old.machine.info.get("name"),
    }
    return Report(machine, facts | {"start_time": old.run.get("Start Time")}, list(tests.values()))


def _to_entry(test: dict[str, Any], place: str) -> Entry:
    entry = Entry(convert_lax(test.get("name"), str, f"{place}.name"))
    values = {
        key: convert_lax(
            value if isinstance(value, list) else [value], list[float], f"{place}.{key}"
        )
        for key, value in test.items()
        if key not in NOT_METRICS and not key.startswith("hash") and value not in (None, [])
    }
    statuses = {
        k.removesuffix("_status"): values.pop(k) for k in list(values) if k.endswith("_status")
    }
    if FAIL in statuses.get("compile", []):
        entry.error = "it failed to compile"
    elif any(EXPECTED_FAIL in codes for codes in statuses.values()):
        entry.skipped = "it is expected to fail"
    failed = [stage for stage, codes in statuses.items() if FAIL in codes]
    # The time and score of a program that failed are not those of its work.
    broken = {key for stage in failed for key in values if key.startswith(stage)}
    broken |= {"execution_time", *(values.keys() & {"score"})} if "execution" in failed else set()
    entry.metrics = [
        _to_metric(key, samples) for key, samples in values.items() if key not in broken
    ]
    entry.metrics += [Metric(key, error="its status is FAIL") for key in sorted(broken)]
    return entry


def _to_metric(key: str, samples: list[float]) -> Metric:
    by_suffix = next((unit for suffix, unit in SUFFIX_UNITS.items() if key.endswith(suffix)), "")
    metric = to_sampled_metric(key, samples, UNITS.get(key, by_suffix))
    metric.better = "higher" if key == "score" else None
    return metric
