"""A run as `TestResults` JSON. That schema has no params, units, samples or failures."""

import json
from contextlib import suppress
from typing import Any

from google.protobuf import json_format

from perfdb.formats.tensorflow.schema import CPU_FIELDS, POOL, new_message
from perfdb.measure.document import Entry, RunDocument
from perfdb.measure.env_vars import recorded_variables
from perfdb.measure.measurements import canonical_params, flatten

# Metric and base unit -> the divisor for the BenchmarkEntry field of that name.
OWN_FIELDS = {("wall_time", "s"): 1.0, ("cpu_time", "s"): 1.0, ("throughput", "B/s"): 1e6}


def export_json(document: RunDocument) -> bytes:
    """Params join the name, metrics are in base units, and a failure is an extra."""
    results = new_message("TestResults")
    results.name = document.suite or ""
    results.entries.SetInParent()
    for entry in document.entries:
        _add_entry(results.entries.entry.add(), entry)
    if document.commit:
        results.commit_id.hash = document.commit.id
    if document.started_at:
        results.start_time = int(document.started_at.timestamp())
    _add_system(results, document.system)
    return json_format.MessageToJson(results, descriptor_pool=POOL).encode()


def _add_entry(message: Any, entry: Entry) -> None:
    params = [f"{key}={value}" for key, value in canonical_params(entry.params).items()]
    message.name = "/".join([entry.name, *params])
    message.iters = entry.iters or 0
    for key, value in entry.extras.items():
        if isinstance(value, float) or (isinstance(value, int) and abs(value) <= 2**53):
            message.extras[key].double_value = float(value)
        else:
            message.extras[key].string_value = value if type(value) is str else json.dumps(value)
    flat = flatten(RunDocument([entry]))
    for omission in flat.omissions:
        key = "skipped" if omission.skipped else f"{omission.metric or ''}_error".lstrip("_")
        message.extras[key].string_value = omission.reason
    for measured in flat.measurements:
        if divisor := OWN_FIELDS.get((measured.metric, measured.unit)):
            setattr(message, measured.metric, measured.value / divisor)
            continue
        metric = message.metrics.add(name=measured.metric, value=measured.value)
        if measured.min_value is not None:
            metric.min_value.value = measured.min_value
        if measured.max_value is not None:
            metric.max_value.value = measured.max_value


def _add_system(results: Any, system: dict[str, Any]) -> None:
    def section(name: str) -> dict[str, Any]:
        return found if isinstance(found := system.get(name), dict) else {}

    machine, run, readings = results.machine_configuration, section("run"), section("readings")
    _fill(results, {key: run.get(key) for key in ("target", "benchmark_type", "run_mode")})
    _fill(results, {"tf_version": section("software").get("tensorflow")})
    _fill(results, {"run_time": readings.get("run_time")})
    _fill(results.build_configuration, section("build"))
    variables = recorded_variables(section("variables"))
    _fill(results.run_configuration, {"argument": run.get("arguments"), "env_vars": variables})
    _fill(machine, {"hostname": system.get("hostname")})
    _fill(machine, {"available_device_info": system.get("devices")})
    _fill(machine.platform_info, section("platform"))
    _fill(machine.cpu_info, {field: section("cpu").get(key) for key, field in CPU_FIELDS.items()})
    _fill(machine.memory_info, {"available": readings.get("memory_available"), **section("memory")})
    gpus = system.get("gpus")
    for described in gpus if isinstance(gpus, list) else ():
        gpu = new_message("GPUInfo")
        _fill(gpu, described if isinstance(described, dict) else {"model": described})
        machine.device_info.add().Pack(gpu)


def _fill(message: Any, facts: dict[str, Any]) -> None:
    """`system` is free-form, so a fact that does not fit the schema is left out."""
    for key, value in facts.items():
        if value:
            with suppress(json_format.ParseError):
                json_format.ParseDict({key: value}, message, ignore_unknown_fields=True)
