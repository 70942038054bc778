"""Experiments in the queue: behind every suite, and within a daily budget."""

from collections.abc import Sequence
from datetime import timedelta

import msgspec
from django.db.models import Q
from django.utils import timezone

from perfdb.jobs.dispatch import can_run, offer_jobs
from perfdb.jobs.models import Job, JobOutput
from perfdb.measure.errors import Conflict
from perfdb.measure.experiments import BisectionStep, ExperimentSpec
from perfdb.projects.models import Project

DAY = timedelta(days=1)
MIN_SECONDS = 30
BUDGET_SPENT = "the project's daily budget for experiments is spent"
NO_WORKER_ONLINE = "no worker that could run it is online"
# A CI job needs time beyond its limit to fetch, to clean up and to post.
REPORT_GRACE = timedelta(minutes=5)


def seconds_left(project: Project) -> float:
    now = timezone.now()
    recent = project.jobs.filter(Q(ended_at=None) | Q(ended_at__gt=now - DAY))
    jobs = recent.filter(kind=Job.Kind.EXPERIMENT).only("state", "seconds", "started_at")
    return project.experiment_minutes * 60 - sum(j.seconds + j.seconds_running for j in jobs)


def queue_experiment(
    project: Project,
    spec: ExperimentSpec,
    *,
    environment: str,
    tags: Sequence[str],
    preferred_worker: int | None,
    steps: Sequence[BisectionStep] = (),
) -> Job:
    """Raises Conflict unless it could start soon. Hold the project's lock."""
    job = Job(
        project=project,
        kind=Job.Kind.EXPERIMENT,
        order=msgspec.to_builtins(spec),
        device=spec.device,
        tags=list(tags),
        environment=environment,
        preferred_worker_id=preferred_worker,
        expires_at=timezone.now() + DAY,
    )
    if not any(worker.expected and can_run(worker, job) for worker in project.workers.all()):
        raise Conflict(NO_WORKER_ONLINE)
    if seconds_left(project) < MIN_SECONDS:
        raise Conflict(BUDGET_SPENT)
    job.save()
    JobOutput.objects.create(job=job, steps=msgspec.to_builtins(steps))
    offer_jobs(project.pk)
    return job


def start_in_ci(
    project: Project, spec: ExperimentSpec, environment: str, steps: Sequence[BisectionStep]
) -> Job:
    """A job that is running from the start, under one lease. Hold the project's lock."""
    now = timezone.now()
    job = project.jobs.create(
        kind=Job.Kind.EXPERIMENT,
        order=msgspec.to_builtins(spec),
        device=spec.device,
        environment=environment,
        in_ci=True,
        state=Job.State.RUNNING,
        attempts=1,
        started_at=now,
        expires_at=now,
        lease_ends_at=now + timedelta(seconds=spec.timeout) + REPORT_GRACE,
    )
    JobOutput.objects.create(job=job, steps=msgspec.to_builtins(steps))
    return job
