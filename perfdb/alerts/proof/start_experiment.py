"""Starts experiments, for people and for perfdb itself."""

from collections.abc import Sequence

from django.db.models import QuerySet

from perfdb.alerts.models import Alert, Experiment, TrailEntry
from perfdb.alerts.proof.planning import Plan, plan_for_alert, plan_for_run, questionable
from perfdb.alerts.queries import experiments_on
from perfdb.alerts.state import transition
from perfdb.jobs.experiments import queue_experiment
from perfdb.measure.errors import Conflict
from perfdb.measure.experiments import BisectionStep, Goal
from perfdb.projects.access import Access, Can
from perfdb.projects.locks import locked
from perfdb.projects.models import Project
from perfdb.results.gate.compare import compare_run
from perfdb.results.models import Run


def needed_for(run: Run) -> Can:
    """A candidate's commit is unreviewed code, which a worker would build and run."""
    return Can.MAINTAIN if run.track.has_history else Can.ADMINISTER


def start_for_alert(access: Access, alert: Alert, goal: Goal) -> Experiment:
    with locked(alert.project_id) as project:
        alert.refresh_from_db()
        _check_not_waiting(alert.experiments.all(), goal)
        return start(project, plan_for_alert(alert, goal), alert, access.actor)


def start_for_run(access: Access, run: Run, goal: Goal) -> Experiment:
    comparison = compare_run(run)
    plan = plan_for_run(run, comparison, goal, questionable(comparison))
    plan.spec.approved = not run.track.has_history and access.can(Can.ADMINISTER)
    with locked(run.project_id) as project:
        _check_not_waiting(experiments_on(run), goal)
        return start(project, plan, None, access.actor)


def start(
    project: Project,
    plan: Plan,
    alert: Alert | None,
    actor: str = "",
    steps: Sequence[BisectionStep] = (),
) -> Experiment:
    """Raises Conflict if no worker could take it. Hold the project's lock."""
    job = queue_experiment(
        project,
        plan.spec,
        environment=plan.environment,
        tags=plan.tags,
        preferred_worker=plan.preferred_worker,
        steps=steps,
    )
    if alert:
        text = f"an experiment to {plan.spec.goal} it is queued"
        transition(alert, [(TrailEntry.Kind.PROOF, text)], actor=actor)
    return project.experiments.create(
        alert=alert,
        job=job,
        goal=plan.spec.goal,
        series=plan.series,
        old_run=plan.old_run,
        new_run=plan.new_run,
        actor=actor,
    )


def _check_not_waiting(experiments: QuerySet[Experiment], goal: Goal) -> None:
    if experiments.filter(settled=False, goal=goal).exists():
        raise Conflict(f"an experiment to {goal} it is under way already")
