"""BenchmarkDotNet's JSON exporters, its log, and its summary table."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from perfdb.formats.fields import convert_lax, non_empty, number_duplicates
from perfdb.formats.logs import NUMBER, collect, numbered_lines, require_results, to_number
from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Entry, Metric, RunDocument
from perfdb.measure.errors import InvalidInput

FAILED = "it has no results; see BenchmarkDotNet's log"
# `Type.Method: Job(Setting=1) [Size=16, Label=a]`
DISPLAY = re.compile(r"([^:]{1,500}): ([^\[(]{1,200}(?:\(.{0,1000}?\))?)(?: \[(.*)\])?")
# A job that nobody named gets an id that may differ from run to run.
RANDOM_JOB = re.compile(r"Job-[A-Z]{6}|DefaultJob")
TABLE = re.compile(r" Method {1,500}+\|[^\n]{0,2000}?(?<= )Mean {1,99}\|")
REPORT = re.compile(r"results[/\\]([^/\\]{1,500}?)-report[\w-]{0,30}\.\w{1,9}$")
MEDIAN = re.compile(rf"Min = .{{1,99}} Median = ({NUMBER}) (\S{{1,3}}),")
AMOUNT = re.compile(rf"({NUMBER}) (ns|us|μs|µs|ms|s|m|h|B|KB|MB|GB)")
UNITS = {"m": "min", "KB": "KiB", "MB": "MiB", "GB": "GiB"}


class Statistics(Struct, rename="pascal"):
    median: float | None = None
    mean: float | None = None
    original_values: list[float] | None = None


class Memory(Struct, rename="pascal"):
    bytes_allocated_per_operation: float | None = None


class Benchmark(Struct, rename="pascal"):
    type: str
    method: str
    namespace: str | None = None
    display_info: str = ""
    parameters: str | None = None
    full_name: str = ""
    statistics: Statistics | None = None
    memory: Memory | None = None


class File(Struct, rename="pascal"):
    benchmarks: list[Benchmark]
    host_environment_info: dict[str, Any] = {}


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and {"Benchmarks", "HostEnvironmentInfo"} <= data.keys()


def read(data: Any, options: ReadOptions) -> list[RunDocument]:
    file = convert_lax(data, File)
    entries = collect(map(_to_entry, file.benchmarks))
    number_duplicates(entries)
    host = file.host_environment_info
    system = non_empty(
        platform=non_empty(description=host.get("OsVersion"), machine=host.get("Architecture")),
        cpu=non_empty(model=host.get("ProcessorName"), cores=host.get("LogicalCoreCount")),
        software=non_empty(
            dotnet=host.get("RuntimeVersion"), benchmarkdotnet=host.get("BenchmarkDotNetVersion")
        ),
    )
    return [RunDocument(entries, system=system)]


def _to_entry(benchmark: Benchmark) -> Entry:
    name = ".".join(filter(None, [benchmark.namespace, benchmark.type, benchmark.method]))
    shown = DISPLAY.fullmatch(benchmark.display_info[:4000])
    params = _params(benchmark.parameters or "", "&", shown[2] if shown else "")
    # A long value is cut in its middle, and only the full name has it whole.
    if "(...)" in (benchmark.parameters or ""):
        params["arguments"] = benchmark.full_name.partition("(")[2].removesuffix(")")
    entry, times = Entry(name, params), benchmark.statistics or Statistics()
    central = times.mean if times.median is None else times.median
    if central is None:
        entry.error = FAILED
        return entry
    entry.metrics = [Metric("wall_time", central, "ns", samples=times.original_values or [])]
    if benchmark.memory and benchmark.memory.bytes_allocated_per_operation is not None:
        entry.metrics.append(
            Metric("allocated", benchmark.memory.bytes_allocated_per_operation, "B")
        )
    return entry


def _params(listed: str, separator: str, job: str) -> dict[str, Any]:
    parts = re.split(rf"(?:^|{separator})(\w{{1,200}})=", listed)
    params = dict(zip(parts[1::2], parts[2::2], strict=True))
    job = RANDOM_JOB.sub("", job).strip()
    job = job[1:-1] if job.startswith("(") else job
    return params | non_empty(**{"bdn_job" if "job" in params else "job": job})


def recognises_text(text: str) -> bool:
    return bool(TABLE.search(text))


def read_text(text: str, options: ReadOptions) -> list[RunDocument]:
    entries = require_results(_printed_entries(text), "BenchmarkDotNet")
    number_duplicates(entries)
    return [RunDocument(entries)]


def _printed_entries(text: str) -> Iterator[Entry]:
    """A whole log has each row's details above its table, and there they are named as in JSON."""
    headers: list[str] = []
    details: list[Entry] = []
    kind = previous = ""
    rows = 0
    for number, line in numbered_lines(text):
        cells = [cell.strip(" *") for cell in line.strip().strip("|").split("|")]
        if TABLE.search(f" {line.replace('|', '| ')}"):
            headers, rows = cells, 0
        elif headers and "|" in line:
            if line.strip(" |-:"):
                detail = details[rows] if rows < len(details) else None
                yield _row_entry(headers, cells, kind, detail, f"line {number}")
                rows += 1
        elif headers:
            headers, details, kind = [], [], ""
        elif report := REPORT.search(line):
            kind = "" if report[1].startswith("BenchmarkRun") else report[1]
        elif line.startswith("Runtime = ") and (shown := DISPLAY.fullmatch(previous)):
            name = f"{kind}.{shown[1].rpartition('.')[2]}" if kind else shown[1]
            details.append(Entry(name, _params(shown[3] or "", ", ", shown[2])))
        elif details and (median := MEDIAN.match(line)):
            details[-1].metrics = [_metric("wall_time", median)]
        previous = line


def _row_entry(
    headers: list[str], cells: list[str], kind: str, detail: Entry | None, place: str
) -> Entry:
    if len(cells) != len(headers) or not {"Method", "Mean"} <= set(headers):
        raise InvalidInput("this row does not fit its table, and may be cut short", place)
    row = dict(zip(headers, cells, strict=True))
    described = {key: row[key] for key in headers[: headers.index("Mean")] if row[key] != "?"}
    names = [described.pop(key, "").strip("'") for key in ("Namespace", "Type", "Method")]
    job = RANDOM_JOB.sub("", described.pop("Job", ""))
    name = ".".join(filter(None, [kind, *names]))
    entry = detail or Entry(name, {**described, **non_empty(job=job)})
    if row["Mean"] == "NA":
        entry.error = FAILED
    elif not (mean := AMOUNT.fullmatch(row["Mean"])):
        raise InvalidInput(f"{row['Mean'][:60]!r} is not a time such as 1,234.5 ns", place)
    else:
        # The table has a median only while some row's is far from its mean.
        entry.metrics = entry.metrics or [_metric("wall_time", mean)]
    if allocated := AMOUNT.fullmatch(row.get("Allocated", "").replace("-", "0 B")):
        entry.metrics.append(_metric("allocated", allocated))
    return entry


def _metric(name: str, amount: re.Match[str]) -> Metric:
    return Metric(name, to_number(amount[1]), UNITS.get(amount[2], amount[2]))
