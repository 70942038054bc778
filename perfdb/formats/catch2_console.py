"""Catch2's console reporter. Names are put together again from the lines that it wraps them in."""

import re
from collections.abc import Iterator

from perfdb.formats.catch2 import UNFINISHED, full_name
from perfdb.formats.fields import non_empty, number_duplicates, program_name
from perfdb.formats.logs import LINE_CHARS, cut_short, require_results
from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Entry, Metric, RunDocument

HEADER = re.compile(r"benchmark name {1,200}samples {1,20}iterations {1,20}(est|mean)")
HOST = re.compile(r"(.{1,500}) is a Catch2? v\S{1,30} host application\.")
TIME = r"(\d{1,20}(?:\.\d{1,20})?(?:e[+-]\d{1,3})?) (ns|us|ms|s|m)"
COUNTS = re.compile(rf"(?<!\S)\d{{1,9}} {{1,20}}(\d{{1,18}}) {{1,20}}{TIME}(?!\S)")
MEANS = re.compile(rf"(?<!\S){TIME} {{1,20}}{TIME} {{1,20}}{TIME}$")
FAILED = re.compile(r"Benchmark failed \((.*?)\)?$")
ASSERTION = re.compile(r".{1,1000}?[:(]\d{1,9}\)?: (FAILED|PASSED|SKIPPED|warning):")
# A line is broken after these, and before an opening bracket, with no space lost.
JOINED = tuple("/\\-.=&*+")
MAX_NAME_LINES = 40


class Console:
    def __init__(self) -> None:
        self.executable = ""
        self.heading: list[str] | None = None
        self.path: list[str] = []
        self.rule_width = 79
        self.width = 0
        """Of the table's first column, or 0 outside a table."""
        self.in_header = self.analysed = self.named = False
        self.name: list[str] = []
        self.iterations: int | None = None

    def feed(self, padded: str) -> Iterator[Entry]:
        line = padded.rstrip()
        if header := HEADER.match(line):
            self.analysed, self.in_header = header[1] == "est", True
            self.width = line.index("samples") - (0 if self.analysed else 5)
        elif len(line) > 20 and not line.strip("-"):
            yield from self._rule(len(line))
        elif self.heading is not None:
            self.heading += [line] if len(self.heading) < MAX_NAME_LINES else []
        elif host := HOST.fullmatch(line):
            self.executable = program_name(host[1])
        elif line.startswith("=" * 20) or ASSERTION.match(line):
            yield from self._leave_table()
        elif self.width and not self.in_header:
            yield from self._row(line, padded)

    def _rule(self, width: int) -> Iterator[Entry]:
        if self.in_header:
            self.in_header = False
        elif self.heading is None:
            yield from self._leave_table()
            self.heading, self.rule_width = [], width
        else:
            self.path, self.heading = _unwrap_heading(self.heading, self.rule_width), None

    def _leave_table(self) -> Iterator[Entry]:
        if self.named:
            yield self._entry(error=UNFINISHED)
        self.width, self.name = 0, []

    def _row(self, line: str, padded: str) -> Iterator[Entry]:
        """A benchmark's own output may come after its name, and after its counts."""
        failed, counts = FAILED.search(line), COUNTS.search(line, 0 if self.named else self.width)
        if not self.named:
            cell, gap = line[: self.width - 2], padded[self.width - 2 : self.width]
            if not cell.strip() or gap.strip() or cell.startswith(" "):
                self.name = []
                return
            self.name = [*self.name[-MAX_NAME_LINES:], cell.rstrip()]
            self.named = len(line) > self.width or len(padded) == self.width
        if failed and self.named:
            yield self._entry(error=failed[1] or "failed")
        elif self.iterations is not None and (means := MEANS.search(line)):
            yield self._entry(means[1], means[2])
        elif counts and self.named:
            self.iterations = int(counts[1])
            if not self.analysed:
                yield self._entry(counts[2], counts[3])

    def _entry(self, mean: str = "", unit: str = "", error: str | None = None) -> Entry:
        name = full_name([*self.path, _unwrap_name(self.name, self.width - 2)])
        entry = Entry(name, non_empty(executable=self.executable), error=error)
        if mean:
            entry.metrics = [Metric("wall_time", float(mean), "min" if unit == "m" else unit)]
            entry.iters = self.iterations
        self.name, self.named, self.iterations = [], False, None
        return entry


def recognises(text: str) -> bool:
    return bool(HEADER.search(text))


def read(text: str, options: ReadOptions) -> list[RunDocument]:
    entries = require_results(_entries(text), "Catch2")
    number_duplicates(entries)
    return [RunDocument(entries)]


def _entries(text: str) -> Iterator[Entry]:
    console, lines = Console(), text.split("\n")
    for line in lines:
        yield from console.feed(line[:LINE_CHARS])
    if console.named:
        raise cut_short(" ".join(console.name), len(lines))


def _unwrap_name(lines: list[str], width: int) -> str:
    name = ""
    for line in lines[:-1]:
        if len(line) == width and line.endswith("-") and line[:-1].replace("_", "").isalnum():
            name += line[:-1]
        else:
            name += line if line.endswith((*JOINED, "::")) and " " not in line[-2:] else f"{line} "
    return name + "".join(lines[-1:])


def _unwrap_heading(lines: list[str], width: int) -> list[str]:
    """The test case and its sections. A line continues the last if it would not have fitted."""
    parts: list[str] = []
    last = ""
    for line in filter(str.strip, lines):
        if parts and (not line.startswith(" ") or len(last) + 1 + len(line.split()[0]) > width):
            parts[-1] += line.strip() if last.endswith(JOINED) else f" {line.strip()}"
        else:
            parts.append(line.strip())
        last = line
    return parts
