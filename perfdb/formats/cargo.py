"""The output of `cargo bench`: libtest's lines, and criterion's in both its text formats."""

import re

from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Entry, Metric, RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.limit_checks import check_entry_count

NUMBER = r"\d[\d,]{0,30}(?:\.\d{1,30})?"
AMOUNT = rf"({NUMBER}) {{1,3}}([^\s\]]{{1,20}})"
ESTIMATE = re.compile(rf"(time|thrpt):\s{{1,9}}\[ ?{AMOUNT} +{AMOUNT} +{AMOUNT} ?\]$")
TEST = re.compile(r"test (.{1,1000}?) \.\.\.(?: (.*))?")
BENCH = re.compile(rf"bench:\s+({NUMBER}) (\w+)/iter \(\+/- {NUMBER}\)(?: = ({NUMBER}) (\S+/s))?$")
TARGET = re.compile(r"Running .{0,500}?([\w-]{1,200})-[0-9a-f]{16}(?:\.exe)?\)?")
MARKER = re.compile(
    r"time: {1,9}\[ ?\d|bench: +\d[\d,.]* \w+/iter"
    r"|^running \d+ tests? *$|^Benchmarking .*: Warming",
    re.MULTILINE,
)
STARTED = re.compile(r"Benchmarking (.+): Warming up for .*")


class LogParser:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.target = ""
        self.blocks = 0
        self.awaited = 0
        self.first_seen: dict[str, str] = {}
        self.running: str | None = None
        self.previous = ""
        self.in_criterion = False

    def feed(self, line: str, place: str) -> None:
        if target := TARGET.fullmatch(line):
            self.target = target[1]
        elif announced := re.fullmatch(r"running (\d{1,9}) tests?", line):
            self.blocks, self.awaited = self.blocks + 1, int(announced[1])
        elif line.startswith("test result:"):
            self.awaited = 0
        elif started := STARTED.fullmatch(line):
            self.running, self.in_criterion = started[1], True
        elif estimate := ESTIMATE.search(line):
            self._estimate(line[: estimate.start()].strip(), estimate)
        elif test := TEST.fullmatch(line):
            self.running, self.in_criterion = test[1].strip(), False
            self.awaited -= 1
            self._libtest(test[2] or "", place)
        elif self.running and self.in_criterion and " panicked at " in line:
            self._add(self.running).error = line
        elif self.running:
            self._libtest(line, place)
        self.previous = line or self.previous

    def _estimate(self, name: str, found: re.Match[str]) -> None:
        value, unit = _number(found[4]), found[5]
        if found[1] == "time":
            # A name too long for the first column is on the line above.
            self._add(name or self.previous).metrics = [Metric("wall_time", value, unit)]
        elif self.entries:
            metrics = self.entries[-1].metrics
            # A benchmark may give its throughput both in bytes and in elements.
            metrics.append(Metric("throughput" if len(metrics) < 2 else "rate", value, unit))

    def _libtest(self, outcome: str, place: str) -> None:
        name = self.running or ""
        if found := BENCH.search(outcome):
            entry = self._add(name)
            entry.metrics = [Metric("wall_time", _number(found[1]), found[2])]
            if found[3]:
                entry.metrics.append(Metric("throughput", _number(found[3]), found[4]))
        elif outcome.startswith("bench:"):
            raise InvalidInput("this result is incomplete", place)
        elif outcome == "FAILED":
            self._add(name).error = "failed"
        elif re.match(r"ignored(,|$)", outcome):
            self._add(name).skipped = outcome
        elif outcome == "ok":
            self.running = None

    def _add(self, name: str) -> Entry:
        """Two crates may use one name. The later one is told apart by its crate."""
        where = self.target or str(self.blocks)
        is_first = self.first_seen.setdefault(name, where) == where
        entry = Entry(name, {} if is_first else {"in": where})
        self.entries.append(entry)
        check_entry_count(len(self.entries))
        self.running = None
        return entry


def recognises(text: str) -> bool:
    return bool(MARKER.search(text))


def read(text: str, options: ReadOptions) -> list[RunDocument]:
    log, lines = LogParser(), [line.strip() for line in text.split("\n")]
    for number, line in enumerate(lines, start=1):
        if re.search(r"(time|thrpt): {1,9}\[[^\]]{0,100}$", line):
            raise InvalidInput("this result is incomplete", f"line {number}")
        log.feed(line, f"line {number}")
    if log.running:
        reason = f"the file ends before the result of {log.running[:200]!r}"
        raise InvalidInput(reason, f"line {len(lines)}")
    if log.awaited > 0 or lines[-1].startswith("Benchmarking"):
        raise InvalidInput("the file ends before its last result", f"line {len(lines)}")
    if not log.entries and "test result:" not in text:
        raise InvalidInput("no benchmark results, and no sign that `cargo bench` finished")
    return [RunDocument(log.entries)]


def _number(text: str) -> float:
    return float(text.replace(",", ""))
