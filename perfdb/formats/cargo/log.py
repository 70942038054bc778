"""Splits a `cargo bench` log by target, and names each result by its crate and target."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

from perfdb.formats.cargo import criterion, divan, iai, messages
from perfdb.formats.fields import add_params
from perfdb.formats.logs import Line, collect, numbered_lines
from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Entry, FormerCase, RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.limit_checks import check_entry_count

# A harness that stops in the middle of a line leaves cargo's next one on it.
RUNNING = re.compile(
    r"Running (unittests )?(?:(\S{1,300}) )?\(?[^()]{0,500}?"
    r"(?<![\w-])([\w-]{1,200})-([0-9a-f]{16})(?:\.exe)?(?: --bench)?`?\)?$"
)
TEST_COUNT = re.compile(r"running \d{1,9} tests?")
STOPPED = re.compile(r"error: bench failed|process didn't exit successfully")


@dataclass
class Target:
    """One executable's output. A log without cargo's own lines, which go to stderr, names none."""

    crate: str = ""
    bench: str = ""
    executable: str = ""
    build: str = ""
    """The hash in the executable's name, or else the number of the block of tests."""
    lines: list[Line] = field(default_factory=list)


def recognises(text: str) -> bool:
    return any(part.recognises(text) for part in (criterion, divan, iai, messages))


def read(text: str, options: ReadOptions) -> list[RunDocument]:
    targets = list(_targets(text))
    whole_lines = text.split("\n")
    entries: list[Entry] = []
    builds: dict[tuple[str, str], dict[object, int]] = {}
    for target in targets:
        seen: Counter[str] = Counter()
        for entry in _read_target(target, whole_lines, is_last=target is targets[-1]):
            place = target.executable or target.build
            entry.renamed_from = [FormerCase(entry.name, {"in": place})] if place else []
            add_params(entry, crate=target.crate, bench=target.bench)
            if target.crate and target.bench:
                # As a log of `cargo bench --bench NAME` has it.
                entry.renamed_from.append(FormerCase(entry.name, {"bench": target.bench}))
            # No harness repeats a name, so only a second run of one executable gives samples.
            seen[entry.name] += 1
            namesakes = builds.setdefault((entry.name, repr(entry.params)), {})
            number = namesakes.setdefault((target.build, seen[entry.name]), len(namesakes) + 1)
            if number > 1:
                entry.params = entry.params | {"occurrence": number}
            entries.append(entry)
        check_entry_count(len(entries))
    if not entries and "test result:" not in text:
        raise InvalidInput("no benchmark results, and no sign that `cargo bench` finished")
    return [RunDocument(entries)]


def _read_target(target: Target, whole_lines: list[str], is_last: bool) -> list[Entry]:
    lines = target.lines
    stopped = next((line.strip() for _, line in lines if STOPPED.search(line)), "")
    # With --no-fail-fast, or without stderr, only the next target shows that this one ended.
    ending = stopped or ("" if is_last else "the benchmark stopped")
    # cargo-criterion prints each result as text too, on stderr.
    entries = collect(messages.read_lines(lines, whole_lines)) or collect(
        chain(
            criterion.read_lines(lines, ending),
            divan.read_lines(lines, ending),
            iai.read_lines(lines, ending),
        )
    )
    if stopped and not any(entry.error for entry in entries):
        reason = next((line.strip() for _, line in lines if criterion.CRASH.search(line)), stopped)
        entries.append(Entry(target.executable or "cargo bench", error=reason))
    return entries


def _targets(text: str) -> Iterator[Target]:
    target, blocks = Target(), 0
    for number, line in numbered_lines(text):
        if "Running " in line and (found := RUNNING.search(line, line.rfind("Running "))):
            if before := line[: found.start()].rstrip():
                target.lines.append((number, before))
            yield target
            target = _next_target(target, bool(found[1]), found[2] or "", found[3], found[4])
            continue
        if not target.executable and TEST_COUNT.fullmatch(line.strip()):
            yield target
            blocks += 1
            check_entry_count(blocks)
            target = Target(build=str(blocks))
        target.lines.append((number, line))
    yield target


def _next_target(last: Target, unit_tests: bool, source: str, name: str, build: str) -> Target:
    """Cargo names no package. It runs a package's library first, then its benches by name."""
    source = source.replace("\\", "/")
    if unit_tests and source.startswith("src/bin/"):
        return Target(last.crate, f"bin {name}", name, build)
    if unit_tests and source:
        return Target(name, "", name, build)
    same_package = last.bench.startswith("bin ") or last.bench < name or last.build == build
    return Target(last.crate if same_package else "", name, name, build)
