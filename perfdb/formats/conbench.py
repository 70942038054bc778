"""The result that Conbench's clients post, one a request."""

import hashlib
import json
import re
from typing import Any

from msgspec import Struct, field

from perfdb.formats.fields import convert_lax, non_empty, to_datetime
from perfdb.formats.reading import DEFAULTS, finish_run
from perfdb.measure import limits
from perfdb.measure.document import Commit, Entry, Metric, RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.units import parse_unit

Scalar = str | int | float | bool | None

METRIC_NAMES = {"s": "wall_time", "B/s": "throughput", "1/s": "throughput"}
UNITS = {"i/s": "items/s", "b/s": "B/s"}
MAX_READABLE_CONTEXT = 60


class Stats(Struct):
    data: list[float | None]
    unit: str


class Revision(Struct):
    repository: str = ""
    commit: str | None = None
    pr_number: int | str | None = None
    branch: str | None = None


class Machine(Struct):
    name: str = ""
    architecture_name: str = ""
    kernel_name: str = ""
    os_name: str = ""
    os_version: str = ""
    cpu_model_name: str = ""
    cpu_thread_count: int = 0
    gpu_product_names: list[str] = []


class Cluster(Struct):
    name: str
    info: dict[str, Any] = {}


class Result(Struct):
    run_id: str
    timestamp: str
    tags: dict[str, Scalar]
    context: dict[str, Any] = {}
    info: dict[str, Any] = {}
    run_tags: dict[str, str] = {}
    github: Revision = field(default_factory=Revision)
    machine_info: Machine | None = None
    cluster_info: Cluster | None = None
    stats: Stats | None = None
    error: dict[str, Any] | None = None


def read(data: Any) -> tuple[str, RunDocument]:
    """A run of this one result, and a key that the other results of its run share."""
    result = convert_lax(data, Result)
    if not result.run_id:
        raise InvalidInput("this field is required", "run_id")
    if (result.machine_info is None) == (result.cluster_info is None):
        raise InvalidInput("give either this or cluster_info", "machine_info")
    github = result.github
    owner, _, repository = github.repository.rstrip("/").removesuffix(".git").rpartition("/")
    fork, _, branch = (github.branch or "").rpartition(":")
    run = RunDocument(
        [_to_entry(result)],
        result.run_tags.get("suite") or repository or None,
        result.run_tags.get("environment") or _environment(result),
        branch or None,
        Commit(github.commit) if github.commit else None,
        pull_request=github.pr_number or None,
        started_at=to_datetime(result.timestamp, "timestamp"),
        system=_describe_system(result),
        # A fork's main branch is not the project's.
        candidate=bool(fork) and fork.lower() != re.split("[/:]", owner)[-1].lower(),
    )
    place = (run.suite, run.environment, github.branch, github.commit, github.pr_number)
    return repr(("conbench", result.run_id, *place)), finish_run(run, DEFAULTS)


def _to_entry(result: Result) -> Entry:
    tags = {
        key: str(value) for key, value in result.tags.items() if key and value not in (None, "")
    }
    if "name" not in tags:
        raise InvalidInput("this field is required", "tags.name")
    entry = Entry(tags.pop("name"), dict(tags), version=_context_version(result.context))
    if result.error is not None:
        entry.error = "; ".join(f"{key}: {text}" for key, text in result.error.items()) or "failed"
    elif result.stats is None:
        raise InvalidInput("give this or error", "stats")
    elif not result.stats.data or None in result.stats.data:
        entry.error = "some of its iterations have no value"
    else:
        unit = UNITS.get(result.stats.unit, result.stats.unit)
        samples = [value for value in result.stats.data if value is not None]
        name = METRIC_NAMES.get(parse_unit(unit).base, "value")
        entry.metrics = [Metric(name, None, unit, samples=samples)]
    return entry


def _context_version(context: dict[str, Any]) -> str | None:
    """In Conbench another context, such as other compiler flags, is another history."""
    text = ", ".join(f"{key}={json.dumps(context[key], sort_keys=True)}" for key in sorted(context))
    if len(text) > MAX_READABLE_CONTEXT:
        return f"context {hashlib.sha256(text.encode()).hexdigest()[:8]}"
    return text.replace('"', "") or None


def _environment(result: Result) -> str:
    """A class of hardware. A machine's name is its host's, which a CI system makes up each time."""
    if (machine := result.machine_info) is None:
        return result.cluster_info.name if result.cluster_info else ""
    threads = f"{machine.cpu_thread_count}cpu" if machine.cpu_thread_count else ""
    parts = [machine.os_name, machine.architecture_name, threads, *machine.gpu_product_names[:1]]
    return re.sub(r"\s+", "-", " ".join(parts).strip().lower())[: limits.LABEL_CHARS]


def _describe_system(result: Result) -> dict[str, Any]:
    machine = result.machine_info or Machine()
    return non_empty(
        hostname=machine.name,
        platform=non_empty(
            system=machine.os_name, release=machine.kernel_name, machine=machine.architecture_name
        ),
        cpu=non_empty(model=machine.cpu_model_name, cores=machine.cpu_thread_count or None),
        gpus=[{"model": name} for name in machine.gpu_product_names],
        # Not `software`, which a public project shows: these are free text.
        build=result.context | result.info,
        cluster=result.cluster_info and result.cluster_info.info,
    )
