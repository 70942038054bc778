"""Starts experiments, for people and for perfdb itself."""

from collections.abc import Sequence

from perfdb.alerts.models import Alert, Experiment, TrailEntry
from perfdb.alerts.proof.planning import Plan, plan_for_alert, plan_for_run
from perfdb.alerts.state import transition
from perfdb.jobs.experiments import queue_experiment
from perfdb.measure.errors import Conflict
from perfdb.measure.experiments import BisectionStep, Goal
from perfdb.projects.access import Access, Can
from perfdb.projects.locks import locked
from perfdb.projects.models import Project
from perfdb.results.models import Run


def needed_for(run: Run) -> Can:
    """A candidate's commit is unreviewed code, which a worker would build and run."""
    return Can.MAINTAIN if run.track.has_history else Can.ADMINISTER


def start_for_alert(access: Access, alert: Alert, goal: Goal) -> Experiment:
    with locked(alert.project_id) as project:
        alert.refresh_from_db()
        _check_not_waiting(project, goal, alert=alert)
        return start(project, plan_for_alert(alert, goal), alert, access.actor)


def start_for_run(access: Access, run: Run, goal: Goal) -> Experiment:
    approved = not run.track.has_history and access.can(Can.ADMINISTER)
    plan = plan_for_run(run, goal, approved=approved)
    with locked(run.project_id) as project:
        _check_not_waiting(project, goal, alert=None, new_run=run)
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
        environment=plan.series.track.environment,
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


def _check_not_waiting(project: Project, goal: Goal, **about: object) -> None:
    if project.experiments.filter(settled=False, goal=goal, **about).exists():
        raise Conflict(f"an experiment to {goal} it is under way already")
