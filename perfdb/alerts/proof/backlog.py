"""Starts experiments for open alerts that could have none when they opened."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from perfdb.alerts.models import Alert, Experiment, Proof
from perfdb.alerts.proof.planning import NO_WORKER_MEASURES, plan_for_alert
from perfdb.alerts.proof.start_experiment import start
from perfdb.alerts.proof.suite_sources import named_suites
from perfdb.alerts.proof.workflow import IN_PROGRESS
from perfdb.alerts.state import transition
from perfdb.jobs.experiments import BUDGET_SPENT, NO_WORKER_ONLINE, seconds_left
from perfdb.jobs.models import Backfill
from perfdb.measure.errors import Conflict
from perfdb.projects.locks import locked
from perfdb.projects.models import Project

# Old alerts must leave room in the queue, and time in the budget, for a new one.
MAX_WAITING = 3
RESERVED_SHARE = 0.5
MAX_TRIED = 50
# An imported alert has no reason. Any that is not listed would only be given again.
PASSING_REASONS = ("", NO_WORKER_MEASURES, NO_WORKER_ONLINE, BUDGET_SPENT)


def sweep() -> None:
    for project in Project.objects.filter(workers__isnull=False).distinct():
        start_in(project)


def start_in(project: Project) -> None:
    online = any(worker.online for worker in project.workers.all())
    if online and _room(project) > 0 and _unproven(project).exists():
        with locked(project.pk) as fresh:
            _start_some(fresh)


def _room(project: Project) -> int:
    if seconds_left(project) <= RESERVED_SHARE * project.experiment_minutes * 60:
        return 0
    return MAX_WAITING - project.experiments.filter(settled=False).count()


def _unproven(project: Project) -> QuerySet[Alert]:
    own = Experiment.objects.filter(alert=OuterRef("pk"))
    # A backfill is still narrowing the ranges of its suites' alerts.
    running = project.backfills.filter(state=Backfill.State.RUNNING)
    busy = {
        suite for suites in running.values_list("schedule__suites", flat=True) for suite in suites
    }
    tried_in_ci = Q(Exists(own), proof=Proof.UNPROVEN)
    return project.alerts.filter(
        Q(proof=None, proof_reason__in=PASSING_REASONS) | tried_in_ci,
        ~Exists(own.filter(Q(settled=False) | Q(job__in_ci=False))),
        state__in=Alert.UNRESOLVED,
        withdrawn=False,
        worst__series__track__suite__in=named_suites(project) - busy,
    )


def _start_some(project: Project) -> None:
    room = _room(project)
    for alert in _unproven(project).order_by("-rank", "-id")[:MAX_TRIED]:
        if room <= 0:
            return
        try:
            start(project, plan_for_alert(alert, "confirm"), alert)
        except Conflict as refusal:
            if alert.proof is None and alert.proof_reason != refusal.reason:
                transition(alert, proof_reason=refusal.reason)
        else:
            transition(alert, proof=None, proof_reason=IN_PROGRESS)
            room -= 1
