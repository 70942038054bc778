"""Reads `TestResults` and `BenchmarkEntries` as JSON, binary and text.

These files hold the runner's whole environment, and protobuf's errors quote what they stumble on.
So an error here gives the place, and never protobuf's own words.
"""

import json
import math
import re
from contextlib import suppress
from typing import Any

from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError

from perfdb.formats.fields import non_empty, to_datetime
from perfdb.formats.options import ReadOptions
from perfdb.formats.tensorflow.schema import POOL, new_message
from perfdb.formats.tensorflow.system import describe_system
from perfdb.measure import limits
from perfdb.measure.document import Commit, Entry, Metric, RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.limit_checks import check_bytes, check_entry_count

GPU_SUFFIX = re.compile(r"\|((?:Tesla|NVIDIA)_\w+)$")
RESULTS_FIELD = re.compile(r"^[ \t]*(?:entries *:?\s?[{<]|target:)", re.MULTILINE)
ENTRY_START = re.compile(r"\bentry *:?\s?[{<]")
# What a benchmark prints to stdout is mixed with the logging of TensorFlow and its test runner.
PRINTED_ENTRY = re.compile(r"^entry \{\n(?:[ \t].*\n)*(?:\}$)?", re.MULTILINE)


def check_size(message: str | bytes) -> None:
    check_bytes(len(message), limits.PROTOBUF_BYTES, " for a protocol buffer")


def read_binary(data: bytes, options: ReadOptions) -> list[RunDocument]:
    """Nothing, unless it is such a message. Binary does not name its type, so both are tried."""
    for whole in (True, False):
        results = new_message("TestResults")
        with suppress(DecodeError, UnicodeError):
            (results if whole else results.entries).ParseFromString(data)
            entries = results.entries.entry
            check_entry_count(len(entries))
            if entries and all(entry.name and entry.name.isprintable() for entry in entries):
                return _to_runs(results, options)
    return []


def read_json(data: Any, options: ReadOptions) -> list[RunDocument]:
    if not isinstance(data, dict):
        raise InvalidInput("TensorFlow's JSON is one object, not a list")
    results = new_message("TestResults")
    message = results.entries if "entry" in data else results
    # Protobuf takes "NaN" and "Infinity" only in quotes.
    data = json.loads(json.dumps(data), parse_constant=str)
    _drop_unknown_devices(data)
    try:
        _parse_json(data, message)
    except json_format.ParseError:
        place = _first_bad_field(data, message.DESCRIPTOR.name)
        raise InvalidInput("the value does not fit TensorFlow's schema", place) from None
    return _to_runs(results, options)


def read_text(text: str, options: ReadOptions) -> list[RunDocument]:
    whole = RESULTS_FIELD.search(text)
    results = new_message("TestResults")
    text = text if whole else _without_logging(text)
    check_size(text)
    check_entry_count(len(ENTRY_START.findall(text)))
    try:
        text_format.Parse(text, results if whole else results.entries, descriptor_pool=POOL)
    except text_format.ParseError as error:
        reason = "not valid in TensorFlow's text format; the file may be cut short"
        raise InvalidInput(reason, f"line {error.GetLine() or text.count(chr(10)) + 1}") from None
    return _to_runs(results, options)


def _without_logging(text: str) -> str:
    """The printed entries alone, each on the line where it was."""
    blocks = list(PRINTED_ENTRY.finditer(text))
    if len(blocks) != len(ENTRY_START.findall(text)) or not all(
        block[0].endswith("\n}") and block[0].count("{") == block[0].count("}") for block in blocks
    ):
        return text
    kept, end = [], 0
    for block in blocks:
        kept += ["\n" * text.count("\n", end, block.start()), block[0]]
        end = block.end()
    return "".join(kept) or text


def _parse_json(data: Any, message: Any) -> None:
    try:
        json_format.ParseDict(data, message, ignore_unknown_fields=True, descriptor_pool=POOL)
    except (TypeError, ValueError, AttributeError, OverflowError, SystemError):
        raise json_format.ParseError from None


def _first_bad_field(data: dict[str, Any], name: str) -> str:
    """The field that protobuf refuses, found by giving it one at a time."""

    def refused(part: Any, name: str) -> bool:
        try:
            _parse_json(part, new_message(name))
        except json_format.ParseError:
            return True
        return False

    key = next((key for key in data if refused({key: data[key]}, name)), "")
    value = data.get(key)
    if key == "entries" and isinstance(value, dict):
        return f"entries.{_first_bad_field(value, 'BenchmarkEntries')}"
    if key == "entry" and isinstance(value, list):
        for index, entry in enumerate(value):
            if not isinstance(entry, dict):
                return f"entry[{index}]"
            if refused(entry, "BenchmarkEntry"):
                return f"entry[{index}].{_first_bad_field(entry, 'BenchmarkEntry')}"
    return key


def _drop_unknown_devices(data: dict[str, Any]) -> None:
    """One device of an unknown type would fail the whole parse."""
    machine = data.get("machineConfiguration") or data.get("machine_configuration")
    for key in ("deviceInfo", "device_info"):
        if isinstance(machine, dict) and isinstance(machine.get(key), list):
            machine[key] = [
                device
                for device in machine[key]
                if isinstance(device, dict) and str(device.get("@type")).endswith(".GPUInfo")
            ]


def _to_runs(results: Any, options: ReadOptions) -> list[RunDocument]:
    revision = results.commit_id.hash or str(results.commit_id.changelist or "")
    presubmit = "presubmit" if results.run_mode == "presubmit" else None
    # The runner appends the GPU's model to the suite's name, but that is an environment.
    gpu = GPU_SUFFIX.search(results.name)
    run = RunDocument(
        entries=[_to_entry(entry, options) for entry in results.entries.entry],
        suite=GPU_SUFFIX.sub("", results.name) or None,
        environment=gpu[1] if gpu else None,
        commit=Commit(revision) if revision else None,
        pull_request=results.commit_id.pending_changelist or presubmit,
        started_at=to_datetime(results.start_time, "start_time"),
        system=describe_system(results),
    )
    return [run]


def _to_entry(message: Any, options: ReadOptions) -> Entry:
    iters = message.iters if message.iters > 0 else None
    divisor = iters if iters and options.times == "total" else 1
    entry = Entry(
        name=message.name,
        iters=iters,
        wall_time=_measured(message.wall_time / divisor),
        cpu_time=_measured(message.cpu_time / divisor),
        throughput=_measured(message.throughput),
        extras=non_empty(**{key: _extra(message.extras[key]) for key in sorted(message.extras)}),
        metrics=[_to_metric(metric) for metric in message.metrics],
    )
    if options.times == "total" and not iters:
        entry.warnings = ["there is no iteration count to divide the total times by"]
    return entry


def _to_metric(message: Any) -> Metric:
    return Metric(
        name=message.name or "unnamed",
        value=message.value,
        min_value=message.min_value.value if message.HasField("min_value") else None,
        max_value=message.max_value.value if message.HasField("max_value") else None,
    )


def _measured(value: float) -> float | None:
    """Zero is an unset field, and writers say "unknown" with a negative number."""
    return None if value <= 0 else value


def _extra(value: Any) -> float | str:
    if value.WhichOneof("kind") != "double_value":
        return str(value.string_value)
    number = float(value.double_value)
    return number if math.isfinite(number) else str(number)
