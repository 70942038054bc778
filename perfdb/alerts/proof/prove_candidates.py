"""A candidate's rows that are worse or in doubt start an experiment, once a commit and base."""

import contextlib
from datetime import timedelta

from django.utils import timezone

from perfdb.alerts.models import Experiment
from perfdb.alerts.proof.planning import plan_for_run, questionable
from perfdb.alerts.proof.start_experiment import start
from perfdb.alerts.queries import experiments_on
from perfdb.measure.comparison import Comparison, Failed, Row
from perfdb.measure.errors import Conflict
from perfdb.measure.experiments import FULL_HASH
from perfdb.projects.locks import locked
from perfdb.projects.models import Project
from perfdb.results.gate.pull_requests import pull_request_of
from perfdb.results.gate.stored_verdicts import judge_run, judge_stale
from perfdb.results.models import Run

# Reading an older candidate's comparison starts nothing, as nobody waits for its verdict.
MAX_AGE = timedelta(days=1)

Allowed = Project.CandidateCode


def sweep() -> None:
    judge_stale(judge_and_prove)


def judge_and_prove(run: Run) -> Comparison:
    """Whoever judges first starts the experiment, so no reader can miss that one will run."""
    if run.track.has_history or not FULL_HASH.fullmatch(run.commit):
        return judge_run(run)
    # Read first: one that is settled while the rows are being read must count as under way.
    earlier = list(experiments_on(run).exclude(goal="bisect").order_by("id"))
    return judge_run(run, lambda comparison: _prove(run, comparison, earlier))


def _prove(run: Run, comparison: Comparison, earlier: list[Experiment]) -> None:
    unproven = _unproven(comparison)
    if earlier:
        comparison.proving = any(not each.settled for each in earlier)
        if unproven and not comparison.proving and earlier[-1].verdict in (None, "unproven"):
            comparison.notes.append(f"An experiment left it unproven: {earlier[-1].reason}.")
    elif unproven and _may_start(run):
        with contextlib.suppress(Conflict):
            _start(run, comparison, unproven)
            comparison.proving = True


def _unproven(comparison: Comparison) -> list[Row | Failed]:
    in_turns = comparison.base and not comparison.base.runs

    def is_open(each: Row | Failed) -> bool:
        if isinstance(each, Failed):
            return not in_turns
        return not each.proven and (each.doubtful or comparison.verdict != "pass")

    return [each for each in questionable(comparison) if not each.accepted and is_open(each)]


def _may_start(run: Run) -> bool:
    """An upload can claim any branch, so the worker checks again in its own fetch."""
    project = run.project
    if run.imported or run.received_at < timezone.now() - MAX_AGE:
        return False
    tracked = not pull_request_of(run) and project.tracks_branch(run.branch or project.main_branch)
    return tracked or project.candidate_experiments != Allowed.TRACKED


def _start(run: Run, comparison: Comparison, cases: list[Row | Failed]) -> None:
    plan = plan_for_run(run, comparison, "confirm", cases)
    with locked(run.project_id) as project:
        if project.candidate_experiments != Allowed.TRACKED:
            plan.spec.branches = ["*"]
        plan.spec.approved = project.candidate_experiments == Allowed.FORKS
        if not experiments_on(run).exclude(goal="bisect").exists():
            start(project, plan, None)
