"""The output of `go test -bench`, as text or as `-json` events.

A name keeps its `-N` ending. That is the CPU count, but it is left off at one CPU, so nothing
tells it from the end of a name such as `depth-16`.
"""

import json
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from perfdb.formats.fields import add_params, non_empty, to_datetime
from perfdb.formats.go_units import STANDARD_UNITS, read_pairs, to_metric
from perfdb.formats.options import ReadOptions
from perfdb.measure import limits
from perfdb.measure.document import Better, Commit, Entry, RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.limit_checks import check_count, check_entry_count, check_result_count

MARKER = re.compile(
    r"^(?:goos: \w+ *$|[ \t]*Benchmark\S*[ \t]+\d+[ \t]+[\d.]+ \S+/|--- FAIL: Benchmark"
    r'|Benchmark\S* *\t *\d+\t *\S+ \S|\{.{0,60}"Action": ?")',
    re.MULTILINE,
)
NAME = re.compile(r"Benchmark(?![a-z])\S*")
SETTING = re.compile(r"(goos|goarch|pkg|cpu|toolchain|branch|commit-time): +(.*)")
# Every id of a revision has a digit or is a hash, which "commit: done" in a log is not.
COMMIT = re.compile(
    r"(?:git-)?(?:commit|revision|sha)(?:-id|-hash|-sha)?: +([0-9a-f]{7,64}|[\w.+/-]*\d[\w.+/-]*)"
)
OUTCOME = re.compile(r"--- (FAIL|SKIP): (Benchmark\S*)")
DIRECTION = re.compile(r"Unit (\S+) .*\bbetter=(higher|lower)")
PACKAGE_END = re.compile(r"(FAIL|ok)\s{1,9}(\S+)\s{1,9}(?:\[(\w+ failed)\]|[\d.]+s|\(cached\))")
LOGGED = re.compile(r"\s{1,99}\S+\.go:\d+: ")
LOG_CONTINUES = " " * 8
# Go ends a name with a tab. Output that does not end its line runs into the next name.
PRINTED_NAME = re.compile(r"Benchmark(?![a-z])\S{0,1000}+(?= {0,1000}+\t)")
# An iteration count and a first value, laid out as Go does it. A log's "12 ns/op" is not.
LATE_NUMBERS = re.compile(r"(?<!\d)\d{1,10}(?:\t *| {2,20})[\d.]{1,20} \S")
CPU_COUNT = re.compile(r"-\d+$")
# Far more than any result takes. The rest of such a line is the benchmark's own output.
LINE_CHARS = 100_000

Case = tuple[str, str, str]
"""Package, toolchain and name."""


@dataclass
class Section:
    """The results of one commit on one kind of machine."""

    settings: dict[str, str]
    samples: dict[Case, dict[str, list[float]]] = field(default_factory=dict)
    iterations: dict[Case, int] = field(default_factory=dict)
    outcomes: dict[Case, Entry] = field(default_factory=dict)


class LogParser:
    """What the lines have said so far."""

    def __init__(self) -> None:
        self.settings: dict[str, str] = {}
        self.directions: dict[str, Better] = {}
        self.sections: dict[tuple[str | None, ...], Section] = {}
        self.results = 0
        # A benchmark's own output can come between its name and its numbers.
        self.running: str | None = None
        self.awaits_numbers = False
        # `pkg:` is printed with the first result, so a failure may come before its package's name.
        self.unplaced: dict[str, Entry] = {}
        # A failure's log comes after it or, with -v, before.
        self.just_failed: Entry | None = None
        self.logged = ""

    def feed(self, line: str) -> None:
        stripped = line.strip(" ")
        if not stripped.strip():
            return
        failed, self.just_failed = self.just_failed, None
        if LOGGED.match(line):
            self.logged = stripped.strip()
            if failed and failed.error:
                failed.error = self.logged
        elif not (self.logged and line.startswith(LOG_CONTINUES)):
            self._feed_report(stripped)

    def end_package(self, package: str) -> None:
        for name, entry in self.unplaced.items():
            self._section().outcomes[package, self.settings.get("toolchain", ""), name] = entry
        self.unplaced = {}
        self._stop()

    def _feed_report(self, printed: str) -> None:
        line = printed.strip()
        if outcome := OUTCOME.search(line):
            self._end(outcome[2], (self.logged or "failed") if outcome[1] == "FAIL" else None)
        elif not self.awaits_numbers and (commit := COMMIT.fullmatch(line[:250])):
            self.end_package(self.settings.get("pkg", ""))
            if "commit" in self.settings and self.settings["commit"] != commit[1]:
                self.settings.pop("commit-time", None)
            self.settings["commit"] = commit[1]
        elif not self.awaits_numbers and (setting := SETTING.fullmatch(line)):
            self.settings[setting[1]] = setting[2]
        elif direction := DIRECTION.match(line):
            self.directions[direction[1]] = "higher" if direction[2] == "higher" else "lower"
        elif ended := PACKAGE_END.match(line):
            if ended[1] == "FAIL" and (self.running or ended[3]):
                self._end(self.running or ended[2], ended[3] or "the test binary stopped")
            self.end_package(ended[2])
        else:
            self._feed_output(printed.lstrip())

    def _feed_output(self, line: str) -> None:
        if named := PRINTED_NAME.search(line):
            self.running, self.awaits_numbers = named[0], True
            self.logged, line = "", line[named.end() :]
            self._result(named[0], line.split())
        elif named := NAME.match(line):
            words = line[named.end() :].split()
            if not (words or self.awaits_numbers):
                self.running, self.logged = named[0], ""
            # Without Go's tabs, only a unit tells a result from "Benchmark 2 5 rows".
            elif any("/" in word for word in words[2:]):
                self._result(named[0], words)
        if self.running and line.strip().startswith(("panic: ", "fatal error: ", "signal: ")):
            self._end(self.running, line.strip())
        if self.running and (late := LATE_NUMBERS.search(line)):
            words = line[late.start() :].split()
            if "\t" in late[0] or any("/" in word for word in words):
                self._result(self.running, words)

    def _result(self, name: str, words: list[str]) -> None:
        if not (pairs := _numbers(words)):
            return
        section = self._section()
        case = (self.settings.get("pkg", ""), self.settings.get("toolchain", ""), name)
        section.iterations.setdefault(case, int(words[0]))
        by_unit = section.samples.setdefault(case, {})
        for value, unit in pairs:
            self.results += unit not in by_unit
            by_unit.setdefault(unit, []).append(value)
        check_result_count(self.results)
        check_entry_count(len(section.samples))
        self._stop()

    def _section(self) -> Section:
        key = tuple(map(self.settings.get, ("commit", "goos", "goarch", "cpu")))
        if key not in self.sections:
            # A package may fail before any line has described the machine.
            early = self.sections.pop((key[0], None, None, None), Section({}))
            self.sections[key] = early
            early.settings = dict(self.settings)
            check_count(len(self.sections), limits.RUNS, "runs")
        return self.sections[key]

    def _end(self, name: str, error: str | None) -> None:
        entry = Entry(name, error=error, skipped="skipped" if error is None else None)
        self.just_failed = self.unplaced.setdefault(name, entry)
        check_entry_count(len(self.unplaced))
        self.logged = ""
        self._stop()

    def _stop(self) -> None:
        self.running, self.awaits_numbers = None, False


def recognises(text: str) -> bool:
    return any(word in text for word in ("Benchmark", "goos: ", '"Action"')) and bool(
        MARKER.search(text)
    )


def read(text: str, options: ReadOptions) -> list[RunDocument]:
    lines = [line[:LINE_CHARS] for line in _unwrap_events(text).split("\n")]
    if _is_cut(lines[-1].split()):
        raise InvalidInput("the file ends in the middle of a result", f"line {len(lines)}")
    log = LogParser()
    for line in lines:
        log.feed(line)
    log.end_package(log.settings.get("pkg", ""))
    finished = any(line.startswith(("PASS", "ok ", "FAIL")) for line in lines)
    if not (log.sections or finished):
        raise InvalidInput("no benchmark results, and no sign that `go test` finished")
    sections = list(log.sections.values()) or [Section(log.settings)]
    runs = [_to_run(section, log.directions) for section in sections]
    if not finished and (measured := [entry for entry in runs[-1].entries if entry.metrics]):
        measured[-1].warnings = ["the log has no PASS or FAIL line, so it may be cut short"]
    return runs


def _to_run(section: Section, directions: dict[str, Better]) -> RunDocument:
    entries = {}
    for case, samples in section.samples.items():
        metrics = [to_metric(unit, samples[unit], directions.get(unit)) for unit in samples]
        entries[case] = Entry(case[2], iters=section.iterations[case], metrics=metrics)
    named = [*entries.items(), *_omissions(section).items()]
    for (package, toolchain, _), entry in named:
        entry.params = non_empty(pkg=package)
        add_params(entry, toolchain=toolchain)
    settings = section.settings
    run = RunDocument([entry for _, entry in named])
    if "commit" in settings:
        time = to_datetime(settings.get("commit-time"), "commit-time")
        run.commit, run.branch = Commit(settings["commit"], time=time), settings.get("branch")
    run.system = non_empty(
        platform=non_empty(system=settings.get("goos"), machine=settings.get("goarch")),
        cpu=non_empty(model=settings.get("cpu")),
    )
    return run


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


def _omissions(section: Section) -> dict[Case, Entry]:
    """Failures and skips under the names that their results would have had."""
    endings = {_ending(name) for *_, name in section.samples}
    # A top-level name is a Go identifier, so its ending is surely a CPU count.
    certain = {_ending(name) for *_, name in section.samples if "/" not in name}
    endings = certain or (endings if len(endings) == 1 else {""})
    known, first_few = tuple(endings - {""}), sorted(endings)[:16]
    parents = {(package, name.rpartition("/")[0]) for package, _, name in section.outcomes}
    entries: dict[Case, Entry] = {}
    for (package, toolchain, name), outcome in section.outcomes.items():
        if (package, name) in parents:
            continue
        whole = not NAME.fullmatch(name) or name.endswith(known)
        for ending in [""] if whole else first_few:
            entries[package, toolchain, name + ending] = replace(outcome, name=name + ending)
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
