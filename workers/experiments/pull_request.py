"""A change against its base, suite by suite, in the clone of a CI job or a laptop."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from msgspec import structs

from perfdb.measure.experiments import FAILS, ExperimentRow
from perfdb.measure.side_by_side import SideBySide
from workers.experiments.pair import OldSideFailed
from workers.experiments.request import ComparisonRequest
from workers.experiments.revisions import Revisions
from workers.processes.supervisor import Supervisor
from workers.subjects.clone import Clone
from workers.subjects.perfdb_toml import SuiteConfig
from workers.subjects.target import BuildFailed, RunOptions

BENCHMARK_PATH = re.compile(r"bench|perf", re.IGNORECASE)
BASE_FAILS = "the base does not build or run"
COPIED = "The base could not run without {files}, which this change adds, so it was given them."


@dataclass
class CloneSuite:
    """A suite as HEAD describes it. One that was typed as a command holds at every commit."""

    clone: Clone
    name: str
    config: SuiteConfig
    typed: bool
    options: RunOptions
    supervisor: Supervisor

    @property
    def revisions(self) -> Revisions:
        def config_at(commit: str) -> SuiteConfig:
            return self.own_config(commit) or self.config

        return Revisions.of_repository(
            self.clone, self.name, self.options, self.supervisor, config_at
        )

    def own_config(self, commit: str) -> SuiteConfig | None:
        try:
            return None if self.typed else self.clone.suites(commit).get(self.name)
        except BuildFailed:
            return None


@dataclass
class Measured:
    outcome: SideBySide
    old: str | None
    """The commit that was run as the old side, which may have files of the new one."""


def compare_with_base(
    suite: CloneSuite,
    base: str,
    head: str,
    request: ComparisonRequest,
    tell: Callable[[str], None],
) -> Measured:
    """Raises BuildFailed if `head` cannot be run."""
    request, failure = structs.replace(request, is_gate=True), None
    for copied in _files_to_copy(suite, base, head):
        old = suite.clone.copy_files(base, head, copied) if copied else base
        try:
            rows = suite.revisions.compare(old, head, request).rows
        except OldSideFailed as error:
            failure = failure or error
            continue
        outcome = SideBySide(base, head, rows)
        if copied:
            more = f" and {len(copied) - 3:,} more files" if len(copied) > 3 else ""
            outcome.notes = [COPIED.format(files=", ".join(copied[:3]) + more)]
        if broken := _broken_at_base(suite.name, rows):
            outcome.problem = f"the base ran only in part: {broken.error}"
        return Measured(outcome, old)
    tell(str(failure))
    cause = str(failure).partition("\n")[0][:300]
    return Measured(SideBySide(base, head, problem=f"{BASE_FAILS}: {cause}"), None)


def _files_to_copy(suite: CloneSuite, base: str, head: str) -> Iterator[list[str]]:
    """None at first. Then the benchmarks that the change adds, to measure the base's code with.

    Other new files could be what mends a broken base, so only a new suite may have them."""
    yield []
    added, config = suite.clone.added_files(base, head), suite.config
    words = set(re.findall(r"[\w./-]+", f"{config.command or ''} {config.module or ''}"))
    named = {word.removeprefix("./").rstrip("/") for word in words}
    named |= {f"{word.replace('.', '/')}.py" for word in words}

    def is_benchmark(name: str) -> bool:
        is_named = any(f"{name}/".startswith(f"{each}/") for each in named)
        return is_named or bool(BENCHMARK_PATH.search(name))

    benchmarks = list(filter(is_benchmark, added))
    if benchmarks:
        yield benchmarks
    if added != benchmarks and not (suite.typed or suite.own_config(base)):
        yield added


def _broken_at_base(suite: str, rows: list[ExperimentRow]) -> ExperimentRow | None:
    """The failure of the old side's whole command, if it left cases unmeasured there."""
    lost = any(row.new and not row.old for row in rows)
    whole = (row for row in rows if (row.name, row.metric) == (suite, FAILS))
    return next((row for row in whole if lost and row.old and row.old.low), None)
