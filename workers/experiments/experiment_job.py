"""Runs an experiment job on a worker: confirm, bisect or explain."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from perfdb.measure.display import short_commit
from perfdb.measure.errors import InvalidInput, PerfdbError
from perfdb.measure.experiments import (
    FAILS,
    FULL_HASH,
    BisectionStep,
    ExperimentRow,
    ExperimentSpec,
    Finding,
)
from perfdb.measure.worker_protocol import Login
from workers.experiments.bisection import Bisector
from workers.experiments.local import row_to_explain, worst_row
from workers.experiments.request import ComparisonRequest
from workers.experiments.revisions import Revisions
from workers.isolation.checks import NotIsolated
from workers.processes.log import Log
from workers.processes.supervisor import OutOfTime, Supervisor
from workers.running.harness_process import HARNESS_MOVED, HarnessProcess
from workers.subjects.ancestry import Ancestry
from workers.subjects.perfdb_toml import SuiteConfig
from workers.subjects.prepare import prepare
from workers.subjects.repository import Repository
from workers.subjects.target import BuildFailed, RunOptions
from workers.suite_job import torch_revision

# Of the whole suite at a culprit, the worst are kept.
MAX_SUITE_ROWS = 200
PROFILE_SECONDS = 60.0


class ExperimentRefused(PerfdbError):
    """The experiment cannot run, and a retry would not help. The message is safe in public."""


def run_experiment(
    spec: ExperimentSpec,
    *,
    cache: Path,
    gpu_uuid: str | None = None,
    stop: threading.Event | None = None,
    log: Log | None = None,
    logins: Sequence[Login] = (),
    steps: Sequence[BisectionStep] = (),
    on_step: Callable[[BisectionStep], None] = lambda step: None,
) -> tuple[Finding, str]:
    """The finding and the log. Raises PerfdbError only where another attempt might succeed."""
    options, finding = RunOptions(spec.size, spec.device, gpu_uuid), Finding()
    with Supervisor(stop, spec.timeout, log, logins) as supervisor:
        with reporting_problems(finding, supervisor):
            if spec.subject.kind == "git":
                _on_commits(spec, options, cache, supervisor, finding, steps, on_step)
            else:
                _measure(spec, _releases(spec, options, cache, supervisor), finding)
        return finding, supervisor.log.text()


@contextlib.contextmanager
def reporting_problems(finding: Finding, supervisor: Supervisor) -> Iterator[None]:
    """What another attempt would not mend goes into the finding, and its details into the log."""
    try:
        yield
    except ExperimentRefused as error:
        finding.problem = str(error)
    except (BuildFailed, NotIsolated, OutOfTime) as error:
        supervisor.log.note(str(error))
        if HARNESS_MOVED in str(error):
            finding.problem = HARNESS_MOVED
        elif isinstance(error, NotIsolated):
            finding.problem = "a revision runs code from outside its own checkout"
        elif not finding.rows:
            late = isinstance(error, OutOfTime)
            finding.problem = "the time ran out" if late else "a revision does not build or run"


def _measure(spec: ExperimentSpec, revisions: Revisions, finding: Finding) -> None:
    request = ComparisonRequest(spec.target_series, budget=spec.budget)
    finding.rows = sorted(revisions.compare(spec.old, spec.new, request).rows, key=_worst_first)
    worst = finding.rows[0]
    if spec.goal == "explain" or (worst.verdict == "worse" and worst.metric != FAILS):
        _explain(revisions, spec.old, spec.new, row_to_explain(finding.rows) or worst, finding)


def _on_commits(
    spec: ExperimentSpec,
    options: RunOptions,
    cache: Path,
    supervisor: Supervisor,
    finding: Finding,
    steps: Sequence[BisectionStep],
    on_step: Callable[[BisectionStep], None],
) -> None:
    repository = Repository(spec.subject.location, cache, supervisor)
    ancestry = Ancestry(repository)
    _check_trust(spec, repository, ancestry)
    config = SuiteConfig(command=spec.command, build=spec.build or None) if spec.command else None
    revisions = Revisions.of_repository(
        repository, spec.suite, options, supervisor, lambda commit: config
    )
    if spec.goal != "bisect":
        _measure(spec, revisions, finding)
        worst = finding.rows[0]
        if worst.verdict != "worse" or ancestry.describe(spec.new).parents != [spec.old]:
            return
        # With one suspect, that comparison was the whole of the bisection.
        steps = [BisectionStep(spec.old, spec.new, "prove", worst)]
    bisect(spec, revisions, ancestry, finding, steps, on_step)


def bisect(
    spec: ExperimentSpec,
    revisions: Revisions,
    ancestry: Ancestry,
    finding: Finding,
    steps: Sequence[BisectionStep],
    on_step: Callable[[BisectionStep], None],
) -> None:
    """Find the culprit, and then all that it made worse. `finding` keeps what was done in time."""
    bisector = Bisector(revisions, ancestry, spec.target_series[0], spec.budget, steps, on_step)
    try:
        finding.bisection = found = bisector.run(spec.old, spec.new)
    except InvalidInput as error:
        raise ExperimentRefused(str(error)) from None
    if spec.goal == "bisect" and found.row:
        finding.rows = [found.row]
    if found.outcome != "commit" or found.row is None:
        return
    old, new = found.commits[0].parents[0], found.commits[0].id
    whole_suite = ComparisonRequest(budget=spec.budget, is_gate=True)
    rows = sorted(revisions.compare(old, new, whole_suite).rows, key=_worst_first)
    finding.suite_rows = rows[:MAX_SUITE_ROWS]
    # A profile shows time, so it explains a slowdown even where the alert is about memory.
    slowest = worst_row([row for row in (found.row, *rows) if row.unit == "s"]) or found.row
    if slowest.metric != FAILS and (spec.goal == "bisect" or slowest is not found.row):
        _explain(revisions, old, new, slowest, finding)


def _explain(
    revisions: Revisions, old: str, new: str, row: ExperimentRow, finding: Finding
) -> None:
    # With one suspect, confirming it has profiled these very commits.
    if finding.profile and finding.profile.label == row.label:
        return
    explanation = revisions.explain(old, new, row, PROFILE_SECONDS)
    finding.ops, finding.profile = explanation.ops, explanation.profile


def _worst_first(row: ExperimentRow) -> tuple[bool, float]:
    return row.verdict != "worse", -row.slowdown.size if row.slowdown else 0


def _check_trust(spec: ExperimentSpec, repository: Repository, ancestry: Ancestry) -> None:
    """The commit ids come from uploads, so check in the repository that they may be built."""
    if not (FULL_HASH.fullmatch(spec.old) and FULL_HASH.fullmatch(spec.new)):
        raise ExperimentRefused("the revisions are not full commit ids")
    tips = [repository.fetch(spec.subject.ref)[0]]
    if spec.approved:
        with contextlib.suppress(PerfdbError):
            tips.append(repository.fetch(spec.new)[0])
    for commit in (spec.old, spec.new):
        if repository.find(commit) != commit or not ancestry.is_on(commit, spec.branches, tips):
            where = "in the repository" if spec.approved else "on a tracked branch"
            raise ExperimentRefused(f"commit {short_commit(commit)} is not {where}")


def _releases(
    spec: ExperimentSpec, options: RunOptions, cache: Path, supervisor: Supervisor
) -> Revisions:
    subjects = {spec.old: spec.old_subject or spec.subject, spec.new: spec.subject}
    for revision, subject in subjects.items():
        with (
            prepare(subject, spec.suite, options, cache, supervisor) as target,
            HarnessProcess(target, options, supervisor) as child,
        ):
            found = torch_revision(child.facts()).id
        if found != revision:
            raise ExperimentRefused(f"the worker has torch {found} where {revision} was measured")
    return Revisions.of_releases(subjects, spec.suite, options, cache, supervisor)
