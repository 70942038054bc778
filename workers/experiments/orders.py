"""Carrying out the service's order for an experiment."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from perfdb.measure.display import short_commit
from perfdb.measure.errors import InvalidInput, PerfdbError
from perfdb.measure.experiments import FAILS, FULL_HASH, ExperimentOrder, Finding, Step
from workers.execute import torch_revision
from workers.experiments.bisection import Bisector
from workers.experiments.questions import Question
from workers.experiments.revisions import Revisions
from workers.processes.supervisor import OutOfTime, Supervisor
from workers.running.child import HARNESS_MOVED, Child
from workers.subjects.ancestry import Ancestry
from workers.subjects.prepare import prepare
from workers.subjects.repository import Repository
from workers.subjects.target import BuildFailed, Placement


class Declined(PerfdbError):
    """The order cannot be met, however often it is tried. The message is fit for the public."""


def conduct(
    order: ExperimentOrder,
    *,
    cache: Path,
    gpu_uuid: str | None = None,
    stop: threading.Event | None = None,
    steps: Sequence[Step] = (),
    on_step: Callable[[Step], None] = lambda step: None,
) -> tuple[Finding, str]:
    """The finding and the log. Raises PerfdbError only where another attempt might succeed."""
    placement, finding = Placement(order.size, order.device, gpu_uuid), Finding()
    with Supervisor(stop, order.timeout) as supervisor:
        try:
            if order.subject.kind == "git":
                _on_commits(order, placement, cache, supervisor, finding, steps, on_step)
            else:
                _measure(order, _releases(order, placement, cache, supervisor), finding)
        except Declined as error:
            finding.problem = str(error)
        except (BuildFailed, OutOfTime) as error:
            supervisor.log.note(str(error))
            if HARNESS_MOVED in str(error):
                finding.problem = HARNESS_MOVED
            elif not finding.rows:
                late = isinstance(error, OutOfTime)
                finding.problem = "the time ran out" if late else "a revision does not build or run"
        return finding, supervisor.log.text()


def _measure(order: ExperimentOrder, revisions: Revisions, finding: Finding) -> None:
    question = Question(order.focus, budget=order.budget)
    finding.rows = revisions.compare(order.old, order.new, question).rows
    finding.rows.sort(key=lambda row: (row.verdict != "worse", -row.harm.size if row.harm else 0))
    worst = finding.rows[0]
    if order.goal == "explain" or (worst.verdict == "worse" and worst.metric != FAILS):
        finding.ops = revisions.explain(order.old, order.new, worst)


def _on_commits(
    order: ExperimentOrder,
    placement: Placement,
    cache: Path,
    supervisor: Supervisor,
    finding: Finding,
    steps: Sequence[Step],
    on_step: Callable[[Step], None],
) -> None:
    repository = Repository(order.subject.location, cache, supervisor)
    ancestry = Ancestry(repository)
    _check_trust(order, repository, ancestry)
    revisions = Revisions.of_repository(repository, order.suite, placement, supervisor)
    if order.goal != "bisect":
        _measure(order, revisions, finding)
        worst = finding.rows[0]
        if worst.verdict != "worse" or ancestry.describe(order.new).parents != [order.old]:
            return
        # With one suspect, that comparison was the whole of the bisection.
        steps = [Step(order.old, order.new, "prove", worst)]
    bisector = Bisector(revisions, ancestry, order.focus[0], order.budget, steps, on_step)
    try:
        finding.bisection = found = bisector.run(order.old, order.new)
    except InvalidInput as error:
        raise Declined(str(error)) from None
    if order.goal == "bisect" and found.row:
        finding.rows = [found.row]
        if found.outcome == "commit" and found.row.metric != FAILS:
            (culprit,) = found.commits
            finding.ops = revisions.explain(culprit.parents[0], culprit.id, found.row)


def _check_trust(order: ExperimentOrder, repository: Repository, ancestry: Ancestry) -> None:
    """Uploads name these commits, so only this worker's own fetch can vouch for them."""
    if not (FULL_HASH.fullmatch(order.old) and FULL_HASH.fullmatch(order.new)):
        raise Declined("the revisions are not full commit ids")
    tips = [repository.fetch(order.subject.ref)[0]]
    if order.approved:
        with contextlib.suppress(PerfdbError):
            tips.append(repository.fetch(order.new)[0])
    for commit in (order.old, order.new):
        if repository.find(commit) != commit or not ancestry.is_on(commit, order.branches, tips):
            where = "in the repository" if order.approved else "on a tracked branch"
            raise Declined(f"commit {short_commit(commit)} is not {where}")


def _releases(
    order: ExperimentOrder, placement: Placement, cache: Path, supervisor: Supervisor
) -> Revisions:
    subjects = {order.old: order.old_subject or order.subject, order.new: order.subject}
    for revision, subject in subjects.items():
        with (
            prepare(subject, order.suite, placement, cache, supervisor) as target,
            Child(target, placement, supervisor) as child,
        ):
            found = torch_revision(child.facts()).id
        if found != revision:
            raise Declined(f"the worker has torch {found} where {revision} was measured")
    return Revisions.of_releases(subjects, order.suite, placement, cache, supervisor)
