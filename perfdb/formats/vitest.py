"""`vitest bench`: its `--outputJson`, and its console tables. Times are in milliseconds."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from perfdb.formats.fields import convert_lax, first_item, number_duplicates
from perfdb.formats.logs import (
    NUMBER,
    collect,
    cut_short,
    numbered_lines,
    require_results,
    to_number,
)
from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Entry, Metric, RunDocument

HEADER = re.compile(r" hz {1,30}min {1,30}max {1,30}mean {1,30}p75 ")
GROUP = re.compile(r" {0,20}[✓√❯×] (.{1,1000}?)(?: \(\d{1,9}\))?(?: \d{1,9}ms)?")  # noqa: RUF001
ROW = re.compile(r" {1,20}· (.*)")
# The table has four decimals, so below this a mean has under three digits.
MIN_PRINTED_MEAN = 0.01


class Benchmark(Struct):
    name: str
    median: float | None = None
    mean: float | None = None
    samples: list[float] = []


class Group(Struct, rename="camel"):
    # It starts with the file's path in the project, which `filepath` has on the machine.
    full_name: str
    benchmarks: list[Benchmark]


class TestFile(Struct):
    groups: list[Group]


class Report(Struct):
    files: list[TestFile]


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and "groups" in first_item(data.get("files"))


def read(data: Any, options: ReadOptions) -> list[RunDocument]:
    groups = (group for file in convert_lax(data, Report).files for group in file.groups)
    entries = collect(_to_entry(group, each) for group in groups for each in group.benchmarks)
    number_duplicates(entries)
    return [RunDocument(entries)]


def _to_entry(group: Group, benchmark: Benchmark) -> Entry:
    name = f"{group.full_name} > {benchmark.name}"
    central = benchmark.mean if benchmark.median is None else benchmark.median
    if central is None:
        return Entry(name, error="it has no samples, as when it throws")
    return Entry(name, metrics=[Metric("wall_time", central, "ms", samples=benchmark.samples)])


def read_text(text: str, options: ReadOptions) -> list[RunDocument]:
    entries = require_results(_printed_entries(text), "vitest")
    number_duplicates(entries)
    return [RunDocument(entries)]


def _printed_entries(text: str) -> Iterator[Entry]:
    group = ""
    shown: set[str] = set()
    for number, line in numbered_lines(text):
        if found := GROUP.fullmatch(line):
            # A file's own table is printed again each time one of its groups ends.
            group = "" if found[1] in shown else found[1]
        elif group and (row := ROW.fullmatch(line)):
            shown.add(group)
            yield _row_entry(group, row[1], number)


def _row_entry(group: str, row: str, line: int) -> Entry:
    name, *cells = re.sub(r" (fastest|slowest)$", "", row).rsplit(None, 10) or [""]
    if len(cells) < 10 or not all(re.fullmatch(NUMBER, cell) for cell in (*cells[:4], cells[9])):
        raise cut_short(name, line)
    rate, mean = to_number(cells[0]), to_number(cells[3])
    mean = 1000 / rate if mean < MIN_PRINTED_MEAN and rate else mean
    return Entry(f"{group} > {name}", metrics=[Metric("wall_time", mean, "ms")])
