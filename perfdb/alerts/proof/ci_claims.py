"""For a team with no worker: a CI job claims an open alert, bisects it, and posts the finding."""

import msgspec

from perfdb.alerts.models import Alert, Change, Experiment, Proof, TrailEntry
from perfdb.alerts.proof.planning import target_of
from perfdb.alerts.proof.workflow import (
    IN_PROGRESS,
    announce_now,
    held_until,
    settle,
    wait_for_proof,
)
from perfdb.alerts.queries import with_jobs
from perfdb.alerts.size_and_rank import change_ratio
from perfdb.alerts.state import transition
from perfdb.jobs.dispatch import end_job
from perfdb.jobs.experiments import MIN_SECONDS, seconds_left, start_in_ci
from perfdb.jobs.models import Job, JobOutput
from perfdb.measure.codec import convert
from perfdb.measure.errors import Conflict
from perfdb.measure.experiments import (
    FULL_HASH,
    BisectionStep,
    ClaimedExperiment,
    ExperimentSpec,
    Finding,
)
from perfdb.measure.finding_checks import check_bisected
from perfdb.measure.job_specs import Subject
from perfdb.projects.locks import locked
from perfdb.projects.models import Project
from perfdb.results.models import Run, Track

MAX_ATTEMPTS = 3
MAX_ALERTS = 100
# Less is not worth one of an alert's attempts.
MIN_CLAIM_SECONDS = 5
OUT_OF_TIME = "the time ran out"


def claim(run: Run, seconds: float, actor: str) -> ClaimedExperiment | None:
    """The worst alert of the run's track that is still to be proven. It ends the run's hold."""
    with locked(run.project_id) as project:
        if until := run.alerts_held_until:
            # The runs of one upload share that time.
            run.track.runs.filter(alerts_held_until=until).update(alerts_held_until=None)
        changes = Change.objects.filter(series__track=run.track_id, is_regression=True)
        alerts = project.alerts.filter(
            pk__in=changes.values("alert"), state__in=Alert.UNRESOLVED, withdrawn=False
        ).exclude(experiments__settled=False)
        left, claimed = seconds_left(project), None
        has_time = seconds >= MIN_CLAIM_SECONDS and left >= MIN_SECONDS
        for alert in alerts.order_by("-rank", "-id")[:MAX_ALERTS]:
            if has_time and claimed is None:
                claimed = _claim(project, alert, run.track, min(seconds, left), actor)
                if claimed:
                    continue
            if alert.announce_at and not alert.announced and not held_until(alert):
                announce_now(alert)
    return claimed


def post_finding(experiment: Experiment, finding: Finding, steps: list[BisectionStep]) -> None:
    """Posting it again changes nothing."""
    if not experiment.job.in_ci:
        raise Conflict("this experiment is a worker's, and was not claimed by a CI job")
    check_bisected(finding, experiment.spec.target_series[0])
    with locked(experiment.project_id) as project:
        job = Job.objects.get(pk=experiment.job_id)
        if job.state == Job.State.DONE:
            return
        if job.state != Job.State.RUNNING:
            raise Conflict(f"the claim has ended: its job is {job.state}")
        found = msgspec.to_builtins({"finding": finding, "steps": steps})
        JobOutput.objects.filter(job=job).update(**found)
        end_job(job, Job.State.DONE)
        settle(project, with_jobs(project.experiments.all()).get(pk=experiment.pk))


def _claim(
    project: Project, alert: Alert, track: Track, seconds: float, actor: str
) -> ClaimedExperiment | None:
    old, new = alert.last_good.commit if alert.last_good else "", alert.first_bad.commit
    if old == new or not (FULL_HASH.fullmatch(old) and FULL_HASH.fullmatch(new)):
        return None
    attempts = list(with_jobs(alert.experiments.filter(job__in_ci=True)))
    last = next((e for e in reversed(attempts) if (e.spec.old, e.spec.new) == (old, new)), None)
    if len(attempts) >= MAX_ATTEMPTS or not _is_worth_trying(alert, last):
        return None
    ongoing = alert.changes.filter(series__track=track, is_regression=True, recovered=False)
    # An attempt goes on with the series of the last, whose steps are of no use for another.
    change = max(
        ongoing.select_related("series"),
        key=lambda c: (bool(last and c.series_id == last.series_id), change_ratio(c)),
        default=None,
    )
    if change is None:
        return None
    steps = _steps_to_resume(last) if last and last.series_id == change.series_id else []
    spec = ExperimentSpec("bisect", track.suite, Subject("git"), old, new, [target_of(change)])
    spec.timeout = min(spec.timeout, seconds)
    experiment = alert.experiments.create(
        project=project,
        job=start_in_ci(project, spec, track.environment, steps),
        goal="bisect",
        series=change.series,
        old_run=alert.last_good,
        new_run=alert.first_bad,
        actor=actor,
    )
    line = (TrailEntry.Kind.PROOF, "a CI job has taken it up")
    transition(alert, [line], proof_reason=alert.proof_reason if alert.proof else IN_PROGRESS)
    if not alert.announced:
        wait_for_proof(project, alert)
    return ClaimedExperiment(experiment.pk, spec, steps)


def _is_worth_trying(alert: Alert, last: Experiment | None) -> bool:
    found = last.finding.bisection if last else None
    if alert.proof == Proof.CONFIRMED:
        # An attempt that lapsed has left the one before it unfinished.
        cut_short = found is None or (found.outcome, found.reason) == ("range", OUT_OF_TIME)
        return last is not None and cut_short and not _bisected_by_worker(alert)
    ends_alike = found and found.row and found.row.verdict in ("same", "better")
    return alert.proof in (None, Proof.UNPROVEN) and not ends_alike


def _bisected_by_worker(alert: Alert) -> bool:
    on_workers = with_jobs(alert.experiments.filter(job__in_ci=False))
    return any(each.finding.bisection for each in on_workers)


def _steps_to_resume(last: Experiment) -> list[BisectionStep]:
    """None where the ends could not be told apart, as those steps would say the same again."""
    found = last.finding.bisection
    if found and found.outcome == "not_reproduced":
        return []
    return convert(last.job.output.steps, list[BisectionStep])
