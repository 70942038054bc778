"""The lines of libtest, and of criterion in both its text formats."""

import re
from collections.abc import Iterator

from perfdb.formats.logs import NUMBER, Line, cut_short, to_number
from perfdb.formats.unit_names import count_direction
from perfdb.measure.document import Entry, FormerMetric, Metric
from perfdb.measure.errors import InvalidInput
from perfdb.measure.units import parse_unit

# A measurement of one's own may have no unit, or one of several words.
AMOUNT = rf"({NUMBER})(?: {{0,3}}([^\s\d\].,][^\d\]]{{0,30}}?))?"
ESTIMATE = re.compile(
    rf"(time|thrpt):\s{{1,9}}\[ {{0,9}}{AMOUNT} {{1,9}}{AMOUNT} {{1,9}}{AMOUNT} ?\]$"
)
OPEN_ESTIMATE = re.compile(r"(time|thrpt): {1,9}\[[^\]]{0,100}$")
TEST = re.compile(r"test (.{1,1000}?) \.\.\.(?: (.*))?")
BENCH = re.compile(
    rf"bench:\s{{1,30}}({NUMBER}) (\S{{0,30}})/iter \(\+/- {NUMBER}\)(?: = ({NUMBER}) (\S+/s))?$"
)
MARKERS = [
    re.compile(r"time: {1,9}\[ ?\d"),
    re.compile(r"bench: {1,30}\d[\d,.]{0,40} \S{0,30}/iter"),
    re.compile(r"running (?<![^\n]running )\d{1,9} tests? {0,9}$", re.MULTILINE),
    re.compile(r": Warming up for \d"),
    re.compile(r"-[0-9a-f]{16}(?:\.exe)?\)\nBenchmarking "),
]
STAGE = re.compile(
    r"Benchmarking (.{1,1000}?)(?:: (Warming up|Collecting \d|Analyzing$|Profiling|Complete).*)?"
)
CRASH = re.compile(
    r" panicked at |has overflowed its stack|fatal runtime error|memory allocation of \d+ bytes"
)


class LogParser:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.awaited = 0
        self.running = ""
        # A panic on another thread may be caught, so it counts only if no result follows.
        self.crash = ""
        # Any program may print "Benchmarking ...". Criterion's next line bears it out.
        self.announced = ""
        self.previous = ""

    def feed(self, line: str, number: int) -> None:
        if OPEN_ESTIMATE.search(line):
            raise InvalidInput("this result is incomplete", f"line {number}")
        if counted := re.fullmatch(r"running (\d{1,9}) tests?", line):
            self.awaited = int(counted[1])
        elif line.startswith("test result:"):
            self.awaited = 0
        elif stage := STAGE.fullmatch(line):
            self._stage(stage[1], stage[2])
        elif estimate := ESTIMATE.search(line):
            self._estimate(line[: estimate.start()].strip(), estimate)
        elif test := TEST.fullmatch(line):
            self._start(test[1].strip())
            self.awaited -= 1
            self._outcome(test[2] or "", number)
        elif CRASH.search(line):
            self.running = self.running or self.announced
            self.crash = self.crash or line
        elif self.running:
            # Since Rust 1.73 a panic's message is on the line after its place.
            self.crash += f" {line}" if line and self.crash.endswith(":") else ""
            self._outcome(line, number)
        self.previous = line or self.previous

    def finish(self, ending: str, number: int) -> None:
        name = self.running or (self.announced if ending else "")
        if name and (self.crash or ending):
            self._add(name).error = self.crash or ending
        elif name:
            raise cut_short(name, number)
        elif not (ending or self.crash) and (
            self.awaited > 0 or self.previous == f"Benchmarking {self.announced}"
        ):
            raise InvalidInput("the file ends before its last result", f"line {number}")

    def _stage(self, name: str, stage: str | None) -> None:
        if stage is None:
            self.announced = name
        elif stage == "Complete":
            self.running = self.announced = ""
        elif name != self.running:
            self._start(name)

    def _start(self, name: str) -> None:
        if self.running:
            self._add(self.running).error = self.crash or "the benchmark stopped"
        self.running, self.crash = name, ""

    def _estimate(self, name: str, found: re.Match[str]) -> None:
        value, unit = to_number(found[4]), (found[5] or "").strip()
        if found[1] == "time":
            # A long name is on the line above, and a benchmark's output may come before either.
            if self.running and (not name or name.endswith(self.running)):
                name = self.running
            if name := name or self.previous:
                self._add(name).metrics = [to_metric(unit, value)]
        elif self.entries:
            metrics = self.entries[-1].metrics
            # A benchmark may give its throughput both in bytes and in elements.
            label = "throughput" if len(metrics) < 2 else "rate"
            metrics.append(Metric(label, value, unit, count_direction(unit)))

    def _outcome(self, outcome: str, number: int) -> None:
        if found := BENCH.search(outcome):
            entry = self._add(self.running)
            entry.metrics = [to_metric(found[2], to_number(found[1]))]
            if found[3]:
                entry.metrics.append(Metric("throughput", to_number(found[3]), found[4]))
        elif outcome.startswith("bench:"):
            raise InvalidInput("this result is incomplete", f"line {number}")
        elif outcome == "FAILED":
            reason = self.crash or "failed"
            self._add(self.running).error = reason
        elif re.match(r"ignored(,|$)", outcome):
            self._add(self.running).skipped = outcome
        elif outcome == "ok":
            self.running = ""
        elif CRASH.search(outcome):
            self.crash = outcome

    def _add(self, name: str) -> Entry:
        self.entries.append(Entry(name))
        self.running = self.announced = ""
        return self.entries[-1]


def recognises(text: str) -> bool:
    return any(marker.search(text) for marker in MARKERS)


def read_lines(lines: list[Line], ending: str) -> Iterator[Entry]:
    """`ending` says how the executable stopped, if the log goes on after it."""
    log, done = LogParser(), 0
    for number, line in lines:
        log.feed(line.strip(), number)
        # The newest entry may still get a throughput.
        while done < len(log.entries) - 1:
            yield log.entries[done]
            done += 1
    log.finish(ending, lines[-1][0] if lines else 0)
    yield from log.entries[done:]


def to_metric(unit: str, value: float | None, samples: list[float] | None = None) -> Metric:
    """Criterion calls every measurement a time, and takes less of it for an improvement."""
    if parse_unit(unit).base == "s":
        return Metric("wall_time", value, unit, samples=samples or [])
    name = "cycles" if unit == "cycles" else "value"
    former = FormerMetric("wall_time", unit)
    return Metric(name, value, unit, "lower", samples or [], renamed_from=former)
