"""Confirms and then bisects an alert before it is emailed. Every step can be repeated."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.utils import timezone
from msgspec.structs import replace

from perfdb.alerts.models import Alert, Experiment, Proof, TrailEntry
from perfdb.alerts.proof.planning import Plan, plan_for_alert
from perfdb.alerts.proof.start_experiment import start
from perfdb.alerts.proof.verdicts import judge, why_reopen
from perfdb.alerts.queries import with_jobs
from perfdb.alerts.state import transition
from perfdb.alerts.suspect_ranges import RunPositions
from perfdb.jobs.dispatch import end_job
from perfdb.jobs.models import Job
from perfdb.measure.display import short_commit
from perfdb.measure.errors import Conflict
from perfdb.measure.experiments import BisectionStep
from perfdb.measure.side_by_side import SideBySide
from perfdb.projects.locks import locked
from perfdb.projects.models import Project
from perfdb.results.bulk import among
from perfdb.results.gate.outcomes import store_outcome
from perfdb.results.models import Run

# Limits the experiments for an alert whose range keeps moving.
MAX_CONFIRMS = 3
IN_PROGRESS = "its experiment has not finished"


def follow(project: Project, alerts: Sequence[Alert]) -> None:
    """Take the next step for alerts that an analysis has touched. Hold the project's lock."""
    experiments = defaultdict(list)
    for each in with_jobs(Experiment.objects.filter(among("alert", [a.pk for a in alerts]))):
        experiments[each.alert_id].append(each)
    for alert in alerts:
        if experiments[alert.pk] or (alert.announce_at and not alert.proof_reason):
            _advance(project, alert, experiments[alert.pk])


def sweep() -> None:
    """Judge the experiments that have ended, and look again at what was not reproduced."""
    ended = Experiment.objects.filter(settled=False).exclude(job__state__in=Job.LIVE)
    for pk, project_id in list(ended.order_by("id").values_list("id", "project")):
        with locked(project_id) as project:
            for experiment in with_jobs(ended.filter(pk=pk)):
                settle(project, experiment)
    closed = Alert.objects.filter(
        proof=Proof.NOT_REPRODUCED, outcome=Alert.State.FALSE_ALARM, withdrawn=False
    )
    for alert in closed.filter(decision__in=Alert.UNRESOLVED):
        if reason := why_reopen(alert):
            with locked(alert.project_id):
                for fresh in closed.filter(pk=alert.pk):
                    transition(fresh, proof=Proof.UNPROVEN, proof_reason=reason)
                    announce_now(fresh)


def settle(project: Project, experiment: Experiment) -> None:
    """Its job has ended. Hold the project's lock."""
    verdict, reason = judge(experiment)
    experiment.settled, experiment.verdict, experiment.reason = True, verdict, reason
    experiment.save()
    if (alert := experiment.alert) is None:
        _keep_for_gate(experiment)
        return
    measured = bool(experiment.finding.rows)
    decisive = verdict == Proof.CONFIRMED or (experiment.goal == "confirm" and measured)
    retried = experiment.job.in_ci and alert.proof == Proof.UNPROVEN and verdict is not None
    if _is_current(experiment, alert) and (decisive or retried or alert.proof is None):
        transition(alert, proof=verdict, proof_reason=reason)
    if found := experiment.finding.bisection:
        commits = [short_commit(commit.id) for commit in found.commits]
        text = {
            "commit": f"the culprit is {''.join(commits)}",
            "range": f"bisection left {len(commits)} commits: {found.reason}",
            "not_reproduced": "bisection did not reproduce it",
        }[found.outcome]
        transition(alert, [(TrailEntry.Kind.PROOF, text)])
    _advance(project, alert, list(with_jobs(alert.experiments.all())))


def _keep_for_gate(experiment: Experiment) -> None:
    """A bisection's row is of one commit, and says nothing of the whole candidate."""
    run, spec, rows = experiment.new_run, experiment.spec, experiment.finding.rows
    if rows and experiment.goal != "bisect" and not run.track.has_history:
        store_outcome(run, SideBySide(spec.old, spec.new, rows))


def wait_for_proof(project: Project, alert: Alert, until: datetime | None = None) -> None:
    """Hold its email back, for no longer than the project allows."""
    if alert.announce_at:
        deadline = alert.created_at + timedelta(minutes=project.proof_wait_minutes)
        transition(alert, announce_at=max(alert.announce_at, min(deadline, until or deadline)))


def _advance(project: Project, alert: Alert, experiments: list[Experiment]) -> None:
    wanted = (
        not alert.withdrawn
        and alert.decision in Alert.UNRESOLVED
        and alert.outcome in (Alert.State.OPEN, Alert.State.FALSE_ALARM)
    )
    for each in [e for e in experiments if e.job.state in Job.LIVE and not e.actor]:
        if not wanted or not _overlaps(each, alert):
            end_job(each.job, Job.State.CANCELLED, "its alert has ended or moved")
            # Deleted, so that a restored alert gets a new one.
            experiments.remove(each)
            each.delete()
            if alert.proof is None:
                transition(alert, proof=None, proof_reason="")
    if wanted and any(not each.settled for each in experiments):
        return
    if wanted and _start_next(project, alert, experiments):
        wait_for_proof(project, alert)
    elif wanted and not experiments and (until := held_until(alert)):
        wait_for_proof(project, alert, until)
    else:
        announce_now(alert)


def held_until(alert: Alert) -> datetime | None:
    """While the CI job whose upload opened the alert may still claim it."""
    uploads = Run.objects.filter(
        track__in=alert.changes.values("series__track"),
        alerts_held_until__gt=timezone.now(),
        received_at__lte=alert.created_at,
    )
    return max(filter(None, uploads.values_list("alerts_held_until", flat=True)), default=None)


def _start_next(project: Project, alert: Alert, experiments: list[Experiment]) -> bool:
    current = [each for each in experiments if _is_current(each, alert)]
    if current:
        return alert.proof == Proof.CONFIRMED and _start_bisection(project, alert, current)
    try:
        if sum(each.goal == "confirm" and not each.actor for each in experiments) >= MAX_CONFIRMS:
            raise Conflict("it has changed since its last experiment")
        start(project, plan_for_alert(alert, "confirm"), alert)
    except Conflict as refusal:
        proof = Proof.UNPROVEN if experiments else None
        transition(alert, proof=proof, proof_reason=refusal.reason)
        return False
    transition(alert, proof=None, proof_reason=IN_PROGRESS)
    return True


def _start_bisection(project: Project, alert: Alert, current: list[Experiment]) -> bool:
    on_workers = [each for each in current if not each.job.in_ci]
    proofs = [each for each in on_workers if each.verdict == Proof.CONFIRMED]
    if not proofs or any(e.goal == "bisect" or e.finding.bisection for e in on_workers):
        return False
    proof, job = proofs[-1], proofs[-1].job
    spec = replace(proof.spec, goal="bisect")
    if spec.subject.kind == "git":
        runs = proof.old_run, proof.new_run
        plan = Plan(spec, proof.series, *runs, job.tags, job.environment, job.worker_id)
        ends = BisectionStep(spec.old, spec.new, "prove", proof.finding.rows[0])
        with contextlib.suppress(Conflict):
            return bool(start(project, plan, alert, steps=[ends]))
    return False


def _is_current(experiment: Experiment, alert: Alert) -> bool:
    """A slowdown that was seen stays true of any range that overlaps. Its absence holds only for
    the very case and revisions that were tried."""
    if experiment.verdict == Proof.CONFIRMED or experiment.goal == "bisect":
        return _overlaps(experiment, alert)
    spec, good, worst = experiment.spec, alert.last_good, alert.worst
    return (
        worst is not None
        and (worst.series.track_id, worst.series.case_key)
        == (experiment.series.track_id, experiment.series.case_key)
        and (spec.old, spec.new) == (good and good.commit, alert.first_bad.commit)
    )


def _overlaps(experiment: Experiment, alert: Alert) -> bool:
    then = experiment.old_run_id, experiment.new_run_id
    now = alert.last_good_id, alert.first_bad_id
    positions = RunPositions()
    positions.load([*then, *now])
    return positions.between(*then).shared_with(positions.between(*now)) is not None


def announce_now(alert: Alert) -> None:
    if alert.announce_at and alert.announce_at > timezone.now():
        transition(alert, announce_at=timezone.now())
