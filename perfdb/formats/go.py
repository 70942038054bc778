"""The output of `go test -bench`, as text or as `-json` events.

A name keeps its `-N` ending. That is the CPU count, but it is left off at one CPU, so nothing
tells it from the end of a name such as `depth-16`.
"""

import json
import re
from collections import defaultdict
from contextlib import suppress

from msgspec.structs import replace

from perfdb.formats.fields import non_empty, to_sampled_metric
from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Better, Entry, Metric, RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.limit_checks import check_entry_count, check_result_count

MARKER = re.compile(
    r"^(?:goos: \w+ *$|[ \t]*Benchmark\S*[ \t]+\d+[ \t]+\S+ \S+/|--- FAIL: Benchmark"
    r'|Benchmark\S* *\t *\d+\t *\S+ \S|\{.{0,60}"Action": ?")',
    re.MULTILINE,
)
NAME = re.compile(r"Benchmark(?![a-z])\S*")
NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?(?:e[+-]?\d+)?|NaN|Inf)", re.IGNORECASE | re.ASCII)
SETTING = re.compile(r"(goos|goarch|pkg|cpu): (.*)")
OUTCOME = re.compile(r"--- (FAIL|SKIP): (Benchmark\S*)")
DIRECTION = re.compile(r"Unit (\S+) .*\bbetter=(higher|lower)")
PACKAGE_END = re.compile(r"(FAIL|ok)\s{1,9}(\S+)\s{1,9}(?:\[(\w+ failed)\]|[\d.]+s|\(cached\))")
LOGGED = re.compile(r"\s{1,99}\S+\.go:\d+: ")
LOG_CONTINUES = " " * 8
# Output that does not end its line runs into the next name.
NAME_AFTER_OUTPUT = re.compile(r"Benchmark(?![a-z])\S{0,300}(?= {0,300}\t)")
# An iteration count and a first value, laid out as Go does it. A log's "12 ns/op" is not.
LATE_NUMBERS = re.compile(r"(?<!\d)\d{1,10}(?:\t *| {2,20})[\d.]{1,20} \S")
CPU_COUNT = re.compile(r"-\d+$")
# Far more than any result takes. The rest of such a line is the benchmark's own output.
LINE_CHARS = 100_000
STANDARD_UNITS = ("ns/op", "MB/s", "B/op", "allocs/op")

Case = tuple[str, str]


class LogParser:
    """What the lines have said so far. A case is a package and a name."""

    def __init__(self) -> None:
        self.settings: dict[str, str] = {}
        self.directions: dict[str, Better] = {}
        self.samples: dict[Case, dict[str, list[float]]] = {}
        self.results = 0
        self.iterations: dict[Case, int] = {}
        self.outcomes: dict[Case, Entry] = {}
        # A benchmark's own output can come between its name and its numbers.
        self.running: str | None = None
        # `pkg:` is printed with the first result, so a failure may come before its package's name.
        self.unplaced: dict[str, Entry] = {}
        # A failure's log comes after it or, with -v, before.
        self.just_failed: Entry | None = None
        self.logged = ""

    def feed(self, line: str) -> None:
        stripped = line.strip()
        if not stripped:
            return
        failed, self.just_failed = self.just_failed, None
        if LOGGED.match(line):
            self.logged = stripped
            if failed and failed.error:
                failed.error = stripped
        elif not (self.logged and line.startswith(LOG_CONTINUES)):
            self._feed_report(stripped)

    def end_package(self, package: str) -> None:
        self.outcomes |= {(package, name): entry for name, entry in self.unplaced.items()}
        self.unplaced, self.running = {}, None

    def _feed_report(self, line: str) -> None:
        if outcome := OUTCOME.search(line):
            self._end(outcome[2], (self.logged or "failed") if outcome[1] == "FAIL" else None)
        elif setting := SETTING.fullmatch(line):
            self.settings[setting[1]] = setting[2]
        elif direction := DIRECTION.match(line):
            self.directions[direction[1]] = "higher" if direction[2] == "higher" else "lower"
        elif ended := PACKAGE_END.match(line):
            if ended[1] == "FAIL" and (self.running or ended[3]):
                self._end(self.running or ended[2], ended[3] or "the test binary stopped")
            self.end_package(ended[2])
        else:
            self._feed_output(line)

    def _feed_output(self, line: str) -> None:
        if named := NAME.match(line) or NAME_AFTER_OUTPUT.search(line):
            self.running, self.logged, line = named[0], "", line[named.end() :]
            if self._result(named[0], line.split()):
                self.running = None
        if self.running and line.strip().startswith(("panic: ", "fatal error: ", "signal: ")):
            self._end(self.running, line.strip())
        late = LATE_NUMBERS.search(line)
        if self.running and late and self._result(self.running, line[late.start() :].split()):
            self.running = None

    def _result(self, name: str, words: list[str]) -> bool:
        pairs = _numbers(words)
        if pairs:
            case = (self.settings.get("pkg", ""), name)
            self.iterations.setdefault(case, int(words[0]))
            by_unit = self.samples.setdefault(case, {})
            for value, unit in pairs:
                self.results += unit not in by_unit
                by_unit.setdefault(unit, []).append(value)
            check_result_count(self.results)
        return bool(pairs)

    def _end(self, name: str, error: str | None) -> None:
        entry = Entry(name, error=error, skipped="skipped" if error is None else None)
        self.just_failed = self.unplaced.setdefault(name, entry)
        self.running, self.logged = None, ""


def recognises(text: str) -> bool:
    return bool(MARKER.search(text))


def read(text: str, options: ReadOptions) -> list[RunDocument]:
    lines = [line[:LINE_CHARS] for line in _unwrap_events(text).split("\n")]
    if _is_cut(lines[-1].split()):
        raise InvalidInput("the file ends in the middle of a result", f"line {len(lines)}")
    log = LogParser()
    for line in lines:
        log.feed(line)
        check_entry_count(len(log.samples) + len(log.unplaced))
    log.end_package(log.settings.get("pkg", ""))
    finished = any(line.startswith(("PASS", "ok ", "FAIL")) for line in lines)
    if not (log.samples or log.outcomes or finished):
        raise InvalidInput("no benchmark results, and no sign that `go test` finished")
    entries = []
    for (package, name), samples in log.samples.items():
        metrics = [to_metric(unit, samples[unit], log.directions.get(unit)) for unit in samples]
        iters = log.iterations[package, name]
        entries.append(Entry(name, non_empty(pkg=package), iters=iters, metrics=metrics))
    if entries and not finished:
        entries[-1].warnings = ["the log has no PASS or FAIL line, so it may be cut short"]
    system = non_empty(
        platform=non_empty(system=log.settings.get("goos"), machine=log.settings.get("goarch")),
        cpu=non_empty(model=log.settings.get("cpu")),
    )
    return [RunDocument(entries + _omissions(log), system=system)]


def read_pairs(words: list[str]) -> list[tuple[float, str]] | None:
    """Values and their units, or None if the words are anything else."""
    values, units = words[::2], words[1::2]
    if len(values) != len(units) or not all(map(NUMBER.fullmatch, values)):
        return None
    return [(float(value), unit) for value, unit in zip(values, units, strict=True)] or None


def to_metric(unit: str, samples: list[float], better: Better | None) -> Metric:
    metric = to_sampled_metric("wall_time" if unit == "ns/op" else unit, samples, unit)
    metric.better = better or ("lower" if unit == "allocs/op" else None)
    return metric


def _numbers(words: list[str]) -> list[tuple[float, str]] | None:
    counted = words and words[0].isdecimal() and len(words[0]) < 19
    return read_pairs(words[1:]) if counted else None


def _is_cut(last_line: list[str]) -> bool:
    """Whether a last line, which no line end follows, is part of a result."""
    if not last_line or not NAME.fullmatch(last_line[0]):
        return len(last_line) == 1 and "Benchmark".startswith(last_line[0])
    unit = last_line[-1]
    half_a_unit = any(whole != unit and whole.startswith(unit) for whole in STANDARD_UNITS)
    return half_a_unit or not _numbers(last_line[1:])


def _omissions(log: LogParser) -> list[Entry]:
    """Failures and skips under the names that their results would have had."""
    endings = {_ending(name) for _, name in log.samples}
    # A top-level name is a Go identifier, so its ending is surely a CPU count.
    certain = {_ending(name) for _, name in log.samples if "/" not in name}
    endings = certain or (endings if len(endings) == 1 else {""})
    parents = {(package, name.rpartition("/")[0]) for package, name in log.outcomes}
    entries: dict[Case, Entry] = {}
    for (package, name), outcome in log.outcomes.items():
        if (package, name) in parents:
            continue
        whole = not NAME.fullmatch(name) or name.endswith(tuple(endings - {""}))
        for ending in [""] if whole else sorted(endings)[:16]:
            full = name + ending
            entries[package, full] = replace(outcome, name=full, params=non_empty(pkg=package))
    return list(entries.values())


def _ending(name: str) -> str:
    return found[0] if (found := CPU_COUNT.search(name)) else ""


def _unwrap_events(text: str) -> str:
    """The text inside `-json` events. One result can span two, and packages can interleave."""
    if not re.search(r'^\{.{0,60}"Action": ?"', text, re.MULTILINE):
        return text
    output: dict[str, list[str]] = defaultdict(list)
    lines = text.split("\n")
    for number, line in enumerate(lines, start=1):
        event = None
        with suppress(ValueError):
            event = json.loads(line)
        if isinstance(event, dict):
            output[str(event.get("Package"))].append(str(event.get("Output") or ""))
        elif line.startswith("{"):
            raise InvalidInput("not a whole JSON event", f"line {number}")
    return "".join(piece for pieces in output.values() for piece in pieces)
