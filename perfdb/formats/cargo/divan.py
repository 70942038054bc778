"""Divan's tree. A leaf's median is its time, and the rows below it are counters and allocations."""

import re
from collections.abc import Iterator

from perfdb.formats.cargo.criterion import CRASH
from perfdb.formats.logs import Line, cut_short
from perfdb.measure.document import Entry, Metric

HEADINGS = re.compile(r"fastest {1,99}│ slowest {1,99}│ median {1,99}│ mean {1,99}│ samples")
BRANCH = re.compile(r"((?:│  |   ){0,64})[├╰]─ ")
AMOUNT = re.compile(r"(\d{1,30}(?:\.\d{1,30})?|inf)(?: (\S{1,12}))?")
COLUMNS = 6
# Divan's own spellings. Its "m" is a minute.
TIME_UNITS = {"m": ("min", 1), "d": ("h", 24)}
PREFIXES = {"": 1.0, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
COUNTER = re.compile(r"([KMGTP]?)(item/s|char/s|Hz)")
COUNTER_NAMES = {"item/s": "items", "char/s": "chars", "Hz": "cycles"}


class Tree:
    def __init__(self) -> None:
        self.path: list[str] = []
        self.leaf: Entry | None = None
        # A leaf's name is printed before it runs, so its own output comes before its numbers.
        self.waiting = ""
        self.crash = ""
        self.allocation = ""

    def feed(self, line: str) -> Iterator[Entry]:
        if headings := HEADINGS.search(line):
            yield from self.abandon("the benchmark stopped")
            self.path, self.leaf = line[: headings.start()].split()[-1:], None
        elif self.path:
            yield from self._row(line)

    def abandon(self, reason: str) -> Iterator[Entry]:
        if self.waiting:
            yield Entry(self.waiting, error=self.crash or reason)
        self.waiting = self.crash = ""

    def _row(self, line: str) -> Iterator[Entry]:
        branch = BRANCH.match(line)
        rest = line[branch.end() :] if branch else line
        first, *cells = (cell.strip() for cell in rest.rsplit("│", COLUMNS - 1))
        whole = len(cells) == COLUMNS - 1
        if branch:
            yield from self.abandon("the benchmark stopped")
            # Two spaces end a name. Only what follows the last of them is a statistic.
            name = first.rpartition("  ")[0].strip() if whole and "  " in first else first
            name = name if whole else first.partition("  ")[0]
            self.path[len(branch[1]) // 3 + 1 :] = [name]
            self.leaf, self.waiting, self.allocation = None, "::".join(self.path), ""
        if whole and self.waiting and cells[4].isdecimal() and (time := AMOUNT.fullmatch(cells[1])):
            unit, scale = TIME_UNITS.get(time[2], (time[2] or "", 1))
            metric = Metric("wall_time", float(time[1]) * scale, unit)
            self.leaf, self.waiting = Entry(self.waiting, metrics=[metric]), ""
            yield self.leaf
        elif whole and branch and not any(cells):
            if first.endswith("(ignored)"):
                yield Entry(self.waiting, skipped="ignored")
            self.waiting = ""
        elif whole and self.leaf:
            self._detail(self.leaf, first.strip("│ "), cells[1])
        elif self.waiting and (found := CRASH.search(line)):
            self.crash = self.crash or line[max(line.find("thread '"), 0) :] or found[0]

    def _detail(self, leaf: Entry, label: str, median: str) -> None:
        if label.endswith(":"):
            self.allocation = label[:-1].replace(" ", "_")
        elif amount := AMOUNT.fullmatch(median):
            value, unit = float(amount[1]), amount[2] or ""
            if self.allocation:
                name = f"{self.allocation}_{'bytes' if unit else 'count'}"
                leaf.metrics.append(Metric(name, value, unit or "count", "lower"))
            elif counter := COUNTER.fullmatch(unit):
                name = f"{COUNTER_NAMES[counter[2]]}_per_second"
                leaf.metrics.append(Metric(name, value * PREFIXES[counter[1]], "1/s"))
            else:
                leaf.metrics.append(Metric("throughput", value, unit))


def recognises(text: str) -> bool:
    return bool(HEADINGS.search(text))


def read_lines(lines: list[Line], ending: str) -> Iterator[Entry]:
    tree = Tree()
    for _, line in lines:
        yield from tree.feed(line)
    if tree.waiting and not (ending or tree.crash):
        raise cut_short(tree.waiting, lines[-1][0])
    yield from tree.abandon(ending)
