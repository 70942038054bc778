"""What pytest-benchmark and pyperf print."""

import re
from collections.abc import Iterator

from perfdb.formats.fields import non_empty, number_duplicates
from perfdb.formats.logs import NUMBER, cut_short, numbered_lines, require_results, to_number
from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Entry, Metric, RunDocument
from perfdb.measure.errors import InvalidInput

PYTEST_HEADER = re.compile(r"Name \(time in (ns|us|ms|s)\)( .*)")
PYTEST_GROUP = re.compile(r"-++ benchmark(?: '(.*)')?: \d{1,9} tests -+")
# How a cell compares with the best of its column.
RATIO = re.compile(r" \((?:[\d.]{1,20}|>1000\.0|inf|nan)\)(?= |$)")
# With --benchmark-compare, saved runs are listed beside this one.
SAVED_RUN = re.compile(r" \((NOW|\d{4}_[^()]{0,200})\)$")

PYPERF_MARKER = re.compile(r" \+- std dev: \d")
PYPERF_RESULT = re.compile(
    rf"(?:(.{{1,1000}}): )?(?:Mean|Median) \+- std dev: "
    rf"({NUMBER}) (\w{{1,5}}) \+- {NUMBER} \w{{1,5}}"
)
# Its kB were always 1024 bytes.
PYPERF_SIZES = {"bytes": "B", "byte": "B", "kB": "KiB", "KiB": "KiB", "MB": "MiB", "MiB": "MiB"}


def read_pytest(text: str, options: ReadOptions) -> list[RunDocument]:
    entries = require_results(_pytest_entries(text), "pytest-benchmark")
    # The table leaves out each test's file.
    number_duplicates(entries)
    return [RunDocument(entries)]


def _pytest_entries(text: str) -> Iterator[Entry]:
    group, unit, rules = None, "", 0
    columns: list[str] = []
    for number, line in numbered_lines(text):
        if title := PYTEST_GROUP.fullmatch(line):
            group = title[1]
        elif header := PYTEST_HEADER.fullmatch(line):
            unit, columns, rules = header[1], re.sub(r" \(\S{1,9}\)", "", header[2]).split(), 0
        elif columns and line and not line.strip("-"):
            rules += 1
            columns = columns if rules < 2 else []
        elif columns and line:
            name, *cells = RATIO.sub("", line).rsplit(None, len(columns)) or [""]
            row = dict(zip(columns, cells, strict=False))
            central = next((row[key] for key in ("Median", "Mean", "Min") if key in row), "")
            if len(cells) < len(columns) or not re.fullmatch(NUMBER, central):
                reason = "this row has no median, mean or minimum; the file may be cut short"
                raise InvalidInput(reason, f"line {number}")
            saved = SAVED_RUN.search(name)
            if not saved or saved[1] == "NOW":
                time = Metric("wall_time", to_number(central), unit)
                yield Entry(SAVED_RUN.sub("", name), non_empty(group=group), metrics=[time])
    if columns:
        raise cut_short(group or "the last table", number)


def read_pyperf(text: str, options: ReadOptions) -> list[RunDocument]:
    return [RunDocument(require_results(_pyperf_entries(text), "pyperf"))]


def _pyperf_entries(text: str) -> Iterator[Entry]:
    """The console has the mean. A name is on the result's line, or in a heading above it."""
    heading = previous = ""
    seen: set[tuple[str, ...]] = set()
    for number, line in numbered_lines(text):
        if line.startswith("### ") and line.endswith(" ###"):
            heading = line[4:-4]
        elif line and line == "-" * len(previous):
            heading = previous
        elif found := PYPERF_RESULT.fullmatch(line):
            name, heading = found[1] or heading or "timeit", ""
            # pyperformance prints each result as it comes, and again at the end.
            if (name, found[2], found[3]) not in seen:
                seen.add((name, found[2], found[3]))
                label = "memory" if found[3] in PYPERF_SIZES else "wall_time"
                unit = PYPERF_SIZES.get(found[3], found[3])
                yield Entry(name, metrics=[Metric(label, to_number(found[2]), unit)])
        elif PYPERF_MARKER.search(line):
            raise cut_short(line.partition(":")[0], number)
        previous = line
