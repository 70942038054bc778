"""hyperfine's `--export-json`."""

from typing import Any

from msgspec import Struct

from perfdb.formats.fields import (
    as_params,
    convert_lax,
    first_item,
    non_empty,
    number_duplicates,
    to_sampled_metric,
)
from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Entry, RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.limit_checks import check_entry_count

SHARED_PEAK = (
    "peak_memory: hyperfine may report the peak of an earlier command; measure one command at a "
    "time to be sure of it"
)


class Result(Struct):
    command: str
    times: list[float] = []
    median: float | None = None
    user: float | None = None
    system: float | None = None
    # A command that a signal ended has no exit code.
    exit_codes: list[int | None] = []
    memory_usage_byte: list[float] = []
    parameters: dict[str, Any] = {}


class File(Struct):
    results: list[Result]


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and (
        "command" in first_item(data.get("results")) or data == {"results": []}
    )


def read(data: Any, options: ReadOptions) -> list[RunDocument]:
    results = convert_lax(data, File).results
    check_entry_count(len(results))
    cases = [Entry(result.command, as_params(result.parameters)) for result in results]
    number_duplicates(cases)
    entries = []
    for index, (entry, result) in enumerate(zip(cases, results, strict=True)):
        if not result.times and result.median is None:
            raise InvalidInput("this field is required", f"results[{index}].times")
        failed = {run: code for run, code in enumerate(result.exit_codes) if code != 0}
        if failed:
            code = next(iter(failed.values()))
            ending = "a signal" if code is None else f"exit code {code}"
            reason = f"{len(failed)} of {len(result.exit_codes)} runs ended with {ending}"
            entries.append(Entry(entry.name, entry.params, error=reason))
        entry.samples = [time for run, time in enumerate(result.times) if run not in failed]
        entry.wall_time = None if failed or entry.samples else result.median
        entry.extras = non_empty(user=result.user, system=result.system)
        memory = [size for run, size in enumerate(result.memory_usage_byte) if run not in failed]
        if memory:
            entry.metrics = [to_sampled_metric("peak_memory", memory, "B")]
            entry.warnings = [SHARED_PEAK] if index else []
        if entry.samples or entry.wall_time is not None:
            entries.append(entry)
    return [RunDocument(entries)]
