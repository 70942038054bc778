"""Where the two sides of an experiment come from: commits of a repository, or pip releases."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from perfdb.measure.experiments import ExperimentRow, Explanation
from perfdb.measure.job_specs import Subject
from workers.experiments.comparison import SuiteComparison, compare
from workers.experiments.explanation import explain
from workers.experiments.pair import TargetPair, failures_of
from workers.experiments.request import ComparisonRequest
from workers.processes.supervisor import Supervisor
from workers.subjects.perfdb_toml import SuiteConfig
from workers.subjects.prepare import prepare
from workers.subjects.repository import Repository
from workers.subjects.target import RunOptions, Target

Opener = Callable[[str], contextlib.AbstractContextManager[Target]]


class Revisions:
    """One suite, at whichever revisions are asked for. Both methods may raise BuildFailed."""

    def __init__(self, opener: Opener, options: RunOptions, supervisor: Supervisor) -> None:
        self._open, self._options, self._supervisor = opener, options, supervisor

    @classmethod
    def of_repository(
        cls,
        repository: Repository,
        suite: str,
        options: RunOptions,
        supervisor: Supervisor,
        config_at: Callable[[str], SuiteConfig | None] = lambda commit: None,
    ) -> "Revisions":
        def opener(commit: str) -> contextlib.AbstractContextManager[Target]:
            return repository.checkout(commit, suite, options, config=config_at(commit))

        return cls(opener, options, supervisor)

    @classmethod
    def of_releases(
        cls,
        subjects: Mapping[str, Subject],
        suite: str,
        options: RunOptions,
        cache: Path,
        supervisor: Supervisor,
    ) -> "Revisions":
        def opener(name: str) -> contextlib.AbstractContextManager[Target]:
            return prepare(subjects[name], suite, options, cache, supervisor)

        return cls(opener, options, supervisor)

    def compare(self, old: str, new: str, request: ComparisonRequest) -> SuiteComparison:
        self._supervisor.log.note(f"=== {old} against {new}")
        with self._pair(old, new) as pair:
            comparison = compare(pair, request)
        for row in comparison.rows:
            self._supervisor.log.note(f"{row.label}: {row.change}, {row.verdict}: {row.reason}")
        return comparison

    def explain(
        self,
        old: str,
        new: str,
        row: ExperimentRow,
        budget: float,
        tell: Callable[[str], None] | None = None,
    ) -> Explanation:
        with self._pair(old, new) as pair:
            return explain(pair, row, budget, tell or self._supervisor.log.note)

    @contextlib.contextmanager
    def _pair(self, old: str, new: str) -> Iterator[TargetPair]:
        with contextlib.ExitStack() as stack:
            targets = {}
            for side, revision in ((1, new), (0, old)):
                with failures_of(side):
                    targets[side] = stack.enter_context(self._open(revision))
            yield TargetPair((targets[0], targets[1]), self._options, self._supervisor)
