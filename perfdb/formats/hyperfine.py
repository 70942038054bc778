"""hyperfine's `--export-json` and `--export-csv`, and its console output."""

import re
from collections.abc import Iterator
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
from perfdb.formats.logs import (
    NUMBER,
    TIME_UNIT,
    cut_short,
    numbered_lines,
    require_results,
    to_number,
)
from perfdb.formats.options import ReadOptions
from perfdb.formats.table.records import has_columns, read_records
from perfdb.measure.document import Entry, FormerCase, FormerMetric, Metric, RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.limit_checks import check_entry_count

SHARED_PEAK = (
    "peak_memory: hyperfine may report the peak of an earlier command; measure one command at a "
    "time to be sure of it"
)
CSV_NUMBERS = ("mean", "stddev", "median", "user", "system", "min", "max")
STARTED = re.compile(r"Benchmark #?\d{1,9}: (.*)")
MARKER = re.compile(r"  Time \((?:mean|abs) |Error: Command terminated with non-zero exit code")
TIME = re.compile(
    rf"\s{{0,9}}Time \([^)]{{1,20}}\): {{1,30}}({NUMBER}) ({TIME_UNIT})\s.*\[User: .*\]"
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


def is_csv(text: str) -> bool:
    return has_columns(text, "command", "mean", "median", "user", "system")


def read_csv(text: str, options: ReadOptions) -> list[RunDocument]:
    entries = []
    for row in read_records(text, options, CSV_NUMBERS):
        if "command" not in row.texts or "median" not in row.numbers:
            raise InvalidInput("a row needs its command and its median", row.place)
        columns = {key: cell for key, cell in row.texts.items() if key.startswith("parameter_")}
        params = {key.removeprefix("parameter_"): cell for key, cell in columns.items()}
        entry = Entry(row.texts["command"], as_params(params))
        entry.renamed_from = [FormerCase(entry.name, as_params(columns))] if columns else []
        former = FormerMetric("median", options.unit or "")
        entry.metrics = [Metric("wall_time", row.numbers["median"], "s", renamed_from=former)]
        entry.extras = non_empty(user=row.numbers.get("user"), system=row.numbers.get("system"))
        entries.append(entry)
    number_duplicates(entries)
    return [RunDocument(entries)]


def read_console(text: str, options: ReadOptions) -> list[RunDocument]:
    entries = require_results(_console_entries(text), "hyperfine")
    number_duplicates(entries)
    return [RunDocument(entries)]


def _console_entries(text: str) -> Iterator[Entry]:
    """The console has the mean, and no median."""
    entry = None
    for number, line in numbered_lines(text):
        if started := STARTED.fullmatch(line):
            entry = Entry(started[1], error="the command failed")
            opened = number
            yield entry
        elif entry and (time := TIME.match(line)):
            entry.error, entry.metrics = None, [Metric("wall_time", to_number(time[1]), time[2])]
        elif entry and line.lstrip().startswith("Warning: Ignoring non-zero exit code"):
            entry.error = "it ended with a non-zero exit code"
        elif entry and entry.error and line.startswith("Error: "):
            entry.error = line.removeprefix("Error: ").partition(". ")[0]
    if entry and entry.error == "the command failed":
        raise cut_short(entry.name, opened)
