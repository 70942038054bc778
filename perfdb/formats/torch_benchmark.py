"""`torch.utils.benchmark`: printed measurements, `Compare` tables, and measurements as JSON."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from msgspec import Struct

from perfdb.formats.fields import convert_lax, first_item, non_empty
from perfdb.formats.logs import collect, cut_short, numbered_lines, require_results
from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Entry, Metric, RunDocument
from perfdb.measure.errors import InvalidInput

START = re.compile(r"common\.Measurement object at 0x[0-9a-fA-F]{1,16}>")
TIME = re.compile(r"  (?:Median: )?(\d{1,30}\.\d{1,9}) (ns|us|ms|s)")
COUNTS = re.compile(
    r"  \d{1,9} measurements?, (\d{1,18}) runs (?:per measurement)?, (\d{1,9}) threads?"
)
TITLE = re.compile(r"\[-{0,2000}+ (.*) -{0,2000}+\]")
SEPARATOR = re.compile(r"  \|(?:  |$)")
THREADS = re.compile(r"(\d{1,9}) threads: -*")
UNIT = re.compile(r"Times are in \w{1,20} \((ns|us|ms|s)\)\.")
# Only the first row of an environment names it, and only where the table has several.
ENVIRONMENT = re.compile(r"  \((.{1,200}?)\)  +(?=\S)")
CELL = re.compile(r"(\d{1,30}(?:\.\d{1,30})?)(?: \(! \d{1,9}%\))?")
MAX_TASK_LINES = 1_000
NAME_CHARS = 300


class TaskSpec(Struct):
    stmt: str
    setup: str = ""
    label: str | None = None
    sub_label: str | None = None
    description: str | None = None
    env: str | None = None
    num_threads: int = 1


class Measurement(Struct):
    number_per_run: int
    raw_times: list[float]
    task_spec: TaskSpec


def recognises(data: Any) -> bool:
    return "raw_times" in (data if isinstance(data, dict) else first_item(data))


def read(data: Any, options: ReadOptions) -> list[RunDocument]:
    entries = []
    listed = [data] if isinstance(data, dict) else data
    for index, each in enumerate(convert_lax(listed, list[Measurement])):
        if not 0 < each.number_per_run < 2**63:
            raise InvalidInput("must be a positive number", f"[{index}].number_per_run")
        task = each.task_spec
        title = ": ".join(filter(None, [task.label or _one_line(task.stmt), task.sub_label]))
        entry = _to_entry(title, task.description, task.setup, task.num_threads)
        entry.params |= non_empty(env=task.env)
        entry.iters = each.number_per_run
        entry.samples = [total / each.number_per_run for total in each.raw_times]
        entries.append(entry)
    return [RunDocument(_keep_setups_apart(entries))]


def recognises_text(text: str) -> bool:
    return bool(START.search(text) or UNIT.search(text) or " threads: ---" in text)


def read_text(text: str, options: ReadOptions) -> list[RunDocument]:
    printed = _keep_setups_apart(collect(_measurements(text)))
    return [RunDocument(require_results(chain(printed, _tables(text)), "torch.utils.benchmark"))]


def _to_entry(title: str, description: str | None, setup: str, threads: int) -> Entry:
    setup = "" if setup == "pass" else _one_line(setup)
    # Without a sub-label or a description, only the set-up says what a statement was run on.
    labelled = description or ": " in title
    params = non_empty(description=description, setup=None if labelled else setup)
    return Entry(title[:NAME_CHARS], params | {"threads": threads}, extras=non_empty(setup=setup))


def _one_line(code: str) -> str:
    return "; ".join(filter(None, map(str.strip, code.splitlines())))[:NAME_CHARS]


def _keep_setups_apart(entries: list[Entry]) -> list[Entry]:
    """Measurements of one task are replicates. With another set-up, the task is another."""
    setups: dict[tuple[str, str], dict[object, int]] = {}
    for entry in entries:
        seen = setups.setdefault((entry.name, repr(entry.params)), {})
        if (number := seen.setdefault(entry.extras.get("setup"), len(seen) + 1)) > 1:
            entry.params |= {"occurrence": number}
    return entries


def _measurements(text: str) -> Iterator[Entry]:
    lines: list[str] | None = None
    for number, line in numbered_lines(text):
        if lines is not None and (counts := COUNTS.match(line)):
            yield _printed_entry(lines, int(counts[1]), int(counts[2]), number)
            lines = None
        elif lines is not None and (START.search(line) or len(lines) > MAX_TASK_LINES):
            raise cut_short("".join(lines[:1]), number)
        elif lines is not None:
            lines.append(line)
        # In a printed list, one measurement starts on the last line of another.
        if START.search(line):
            lines = []
    if lines is not None:
        raise cut_short("".join(lines[:1]), number)


def _printed_entry(lines: list[str], iterations: int, threads: int, number: int) -> Entry:
    lines = [line for line in lines if line and not line.startswith("  IQR: ")]
    if len(lines) < 2 or not (time := TIME.fullmatch(lines[-1])):
        raise InvalidInput("this measurement has no title or no time", f"line {number}")
    # A title, a description and a set-up. Each may go on in indented lines.
    sections: list[str] = []
    for line in lines[:-1]:
        if sections and line.startswith("  "):
            sections[-1] += f"\n{line}"
        else:
            sections.append(line)
    title, *rest = sections
    setup = rest.pop().removeprefix("setup:") if rest and rest[-1].startswith("setup:") else ""
    if title.startswith("stmt:") and "\n" in title:
        head, _, code = title.partition("\n")
        sub_label = head.removeprefix("stmt:").strip()[1:-1]
        title = ": ".join(filter(None, [_one_line(code), sub_label]))
    entry = _to_entry(title, " ".join(rest), setup.strip(), threads)
    entry.iters, entry.metrics = iterations, [Metric("wall_time", float(time[1]), time[2])]
    return entry


def _tables(text: str) -> Iterator[Entry]:
    label, threads, env = "", None, None
    columns: list[str] | None = None
    # The unit comes after its table.
    waiting: list[Metric] = []
    for number, line in numbered_lines(text):
        first, *cells = SEPARATOR.split(line)
        if title := TITLE.fullmatch(line):
            if waiting:
                raise cut_short(label, number)
            label, columns, threads, env = title[1].strip(), [], None, None
        elif columns is None:
            continue
        elif unit := UNIT.match(line):
            for metric in waiting:
                metric.unit = unit[1]
            columns, waiting = None, []
        elif section := THREADS.fullmatch(line):
            threads = int(section[1])
        elif cells and threads is None:
            columns = [cell.strip() for cell in cells]
        elif cells and threads is not None:
            if named := ENVIRONMENT.match(first):
                env, first = named[1], first[named.end() :]
            for description, cell in zip(columns, map(str.strip, cells), strict=False):
                if value := CELL.fullmatch(cell):
                    name = ": ".join(filter(None, [label, first.strip()]))
                    entry = _to_entry(name, description, "", threads)
                    entry.params |= non_empty(env=env)
                    waiting.append(Metric("wall_time", float(value[1])))
                    entry.metrics = waiting[-1:]
                    yield entry
                elif cell:
                    raise InvalidInput(f"{cell[:60]!r} is not a number", f"line {number}")
    if waiting:
        raise cut_short(label, number)
