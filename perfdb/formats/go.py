"""The output of `go test -bench`, as text or as `-json` events.

A name keeps its `-N` ending. That is the CPU count, but it is left off at one CPU, so nothing
tells it from the end of a name such as `depth-16`.
"""

import json
import re
from collections import defaultdict
from contextlib import suppress

from perfdb.formats.fields import facts, sampled
from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Better, Entry, Metric, RunDocument
from perfdb.measure.errors import InvalidInput

MARKER = re.compile(
    r"^(?:goos: \w+ *$|[ \t]*Benchmark\S*[ \t]+\d+[ \t]+\S+ \S+/|--- FAIL: Benchmark"
    r'|Benchmark\S* *\t *\d+\t|\{.{0,60}"Action": ?")',
    re.MULTILINE,
)
NAME = re.compile(r"Benchmark(?![a-z])\S*")
NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?(?:e[+-]?\d+)?|NaN|Inf)", re.IGNORECASE | re.ASCII)
SETTING = re.compile(r"(goos|goarch|pkg|cpu): (.*)")
OUTCOME = re.compile(r"--- (FAIL|SKIP): (Benchmark\S*)")
DIRECTION = re.compile(r"Unit (\S+) .*\bbetter=(higher|lower)")
BROKEN_PACKAGE = re.compile(r"FAIL\s+(\S+) \[(\w+ failed)\]")
# An iteration count and a first value, laid out as Go does it. A log's "12 ns/op" is not.
LATE_NUMBERS = re.compile(r"(?<!\d)\d{1,10}(?:\t *| {2,20})[\d.]{1,20} \S")
CPU_COUNT = re.compile(r"-\d+$")
STANDARD_UNITS = ("ns/op", "MB/s", "B/op", "allocs/op")

Case = tuple[str, str]


class Log:
    """What the lines have said so far. A case is a package and a name."""

    def __init__(self) -> None:
        self.settings: dict[str, str] = {}
        self.directions: dict[str, Better] = {}
        self.samples: dict[Case, dict[str, list[float]]] = {}
        self.iterations: dict[Case, int] = {}
        self.outcomes: dict[Case, Entry] = {}
        # A benchmark's own output can come between its name and its numbers.
        self.running: str | None = None
        self.explaining: Entry | None = None

    def take(self, line: str) -> None:
        words, stripped = line.split(), line.strip()
        if not words:
            return
        explaining, self.explaining = self.explaining, None
        if outcome := OUTCOME.search(line):
            self._end(outcome[2], "" if outcome[1] == "FAIL" else None)
        elif setting := SETTING.fullmatch(stripped):
            self.settings[setting[1]] = setting[2]
        elif direction := DIRECTION.match(line):
            self.directions[direction[1]] = "higher" if direction[2] == "higher" else "lower"
        elif broken := BROKEN_PACKAGE.match(line):
            self.outcomes[broken[1], broken[1]] = Entry(broken[1], error=broken[2])
        elif line.startswith(("panic: ", "fatal error: ", "signal: ")) and self.running:
            self._end(self.running, stripped)
        elif NAME.fullmatch(words[0]) and self._result(words[0], words[1:]):
            self.running = None
        elif NAME.match(line):
            self.running = words[0]
            self._late_result(line)
        elif not self._late_result(line) and explaining and explaining.error == "":
            explaining.error = stripped if line[0].isspace() else ""

    def _late_result(self, line: str) -> bool:
        found = LATE_NUMBERS.search(line) if self.running else None
        if found and self.running and self._result(self.running, line[found.start() :].split()):
            self.running = None
            return True
        return False

    def _result(self, name: str, words: list[str]) -> bool:
        pairs = _numbers(words)
        if pairs:
            case = (self.settings.get("pkg", ""), name)
            self.iterations.setdefault(case, int(words[0]))
            for value, unit in pairs:
                self.samples.setdefault(case, {}).setdefault(unit, []).append(value)
        return bool(pairs)

    def _end(self, name: str, error: str | None) -> None:
        entry = Entry(name, error=error, skipped="skipped" if error is None else None)
        self.explaining = self.outcomes.setdefault((self.settings.get("pkg", ""), name), entry)
        self.running = None


def recognises(text: str) -> bool:
    return bool(MARKER.search(text))


def read(text: str, options: ReadOptions) -> list[RunDocument]:
    lines = _unwrap_events(text).split("\n")
    if _is_cut(lines[-1].split()):
        raise InvalidInput("the file ends in the middle of a result", f"line {len(lines)}")
    log = Log()
    for line in lines:
        log.take(line)
    if not (log.samples or log.outcomes or re.search(r"^(PASS|ok)\b", "\n".join(lines), re.M)):
        raise InvalidInput("no benchmark results, and no sign that `go test` finished")
    entries = []
    for (package, name), samples in log.samples.items():
        metrics = [to_metric(unit, values) for unit, values in samples.items()]
        for metric in metrics:
            metric.better = log.directions.get(metric.unit, metric.better)
        iters = log.iterations[package, name]
        entries.append(Entry(name, facts(pkg=package), iters=iters, metrics=metrics))
    system = facts(
        platform=facts(system=log.settings.get("goos"), machine=log.settings.get("goarch")),
        cpu=facts(model=log.settings.get("cpu")),
    )
    return [RunDocument(entries + _omissions(log), system=system)]


def read_pairs(words: list[str]) -> list[tuple[float, str]] | None:
    """Values and their units, or None if the words are anything else."""
    values, units = words[::2], words[1::2]
    if len(values) != len(units) or not all(map(NUMBER.fullmatch, values)):
        return None
    return [(float(value), unit) for value, unit in zip(values, units, strict=True)] or None


def to_metric(unit: str, samples: list[float]) -> Metric:
    metric = sampled("wall_time" if unit == "ns/op" else unit, samples, unit)
    metric.better = "lower" if unit == "allocs/op" else None
    return metric


def _numbers(words: list[str]) -> list[tuple[float, str]] | None:
    counted = words and words[0].isdecimal() and len(words[0]) < 19
    return read_pairs(words[1:]) if counted else None


def _is_cut(last_line: list[str]) -> bool:
    """Whether a last line, which no line end follows, is part of a result."""
    if not last_line or not NAME.fullmatch(last_line[0]):
        return False
    unit = last_line[-1]
    half_a_unit = any(whole != unit and whole.startswith(unit) for whole in STANDARD_UNITS)
    return half_a_unit or not _numbers(last_line[1:])


def _omissions(log: Log) -> list[Entry]:
    """Failures and skips under the names that their results would have had."""
    endings = {_ending(name) for _, name in log.samples}
    # A top-level name is a Go identifier, so its ending is surely a CPU count.
    certain = {_ending(name) for _, name in log.samples if "/" not in name}
    endings = certain or (endings if len(endings) == 1 else {""})
    parents = {(package, name.rpartition("/")[0]) for package, name in log.outcomes}
    entries = []
    for (package, name), outcome in log.outcomes.items():
        if (package, name) in parents:
            continue
        whole = not NAME.fullmatch(name) or name.endswith(tuple(endings - {""}))
        error = None if outcome.error is None else outcome.error or "failed"
        entries += [
            Entry(name + ending, facts(pkg=package), error=error, skipped=outcome.skipped)
            for ending in ([""] if whole else sorted(endings)[:16])
        ]
    return entries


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
