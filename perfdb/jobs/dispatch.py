"""Offers queued jobs to the workers that can run them, and requeues jobs whose lease expired."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.utils import timezone

from perfdb.jobs.models import Job, Worker
from perfdb.projects.celery_wakeups import wake
from perfdb.projects.locks import locked
from perfdb.queues.celery_app import PROVE, RUN_JOB, worker_queue

MAX_ATTEMPTS = 3
# A job that started in time may wait this long for another worker, even past its deadline.
RETRY_GRACE = timedelta(hours=1)
# An experiment waits this long for the worker that measured the regression, if it is online.
PREFERRED_WORKER_WAIT = timedelta(minutes=15)


def worker_matches(worker: Worker, device: str, tags: Iterable[str], environment: str) -> bool:
    return (
        environment in ("", worker.environment)
        and set(tags) <= set(worker.tags)
        and device in worker.kinds
    )


def can_run(worker: Worker, job: Job) -> bool:
    return worker_matches(worker, job.device, job.tags, job.environment)


def may_take(worker: Worker, job: Job, queued: Iterable[Job]) -> bool:
    """A job waits while one whose turn is earlier could use the same device."""
    ahead = (each for each in queued if each.turn < job.turn and each.device == job.device)
    if not can_run(worker, job) or (job.turn and any(can_run(worker, each) for each in ahead)):
        return False
    preferred = job.preferred_worker
    waited = timezone.now() - job.created_at > PREFERRED_WORKER_WAIT
    if preferred is None or preferred == worker or waited:
        return True
    return not (preferred.online and can_run(preferred, job))


def free_devices(worker: Worker, live: Iterable[Job]) -> list[dict[str, Any]]:
    busy = {j.device_id for j in live if j.state == Job.State.RUNNING and j.worker_id == worker.pk}
    return [device for device in worker.devices if device["id"] not in busy]


def next_job(worker: Worker) -> Job | None:
    """The oldest of those whose turn it is."""
    live = list(worker.project.jobs.filter(state__in=Job.LIVE).order_by("id"))
    queued = [job for job in live if job.state == Job.State.QUEUED]
    free = {device["kind"] for device in free_devices(worker, live)}
    in_order = sorted(queued, key=lambda job: job.turn)
    return next((j for j in in_order if j.device in free and may_take(worker, j, queued)), None)


def offer_jobs(project_id: int, workers: Iterable[Worker] | None = None) -> None:
    """Wake each idle device for the oldest job that it can run. Whoever claims first has it."""
    live = list(Job.objects.filter(project=project_id, state__in=Job.LIVE).order_by("id"))
    queued = [job for job in live if job.state == Job.State.QUEUED]
    if not queued:
        return
    for worker in workers or Worker.objects.filter(project=project_id):
        if not (worker.online and worker.listens):
            continue
        free = [device["kind"] for device in free_devices(worker, live)]
        for job in queued:
            if job.device in free and may_take(worker, job, queued):
                free.remove(job.device)
                wake(RUN_JOB, job.pk, queue=worker_queue(worker.pk))


def end_job(job: Job, state: str, error: str = "") -> None:
    job.seconds += job.seconds_running
    job.state, job.error = state, error
    job.ended_at, job.lease_ends_at = timezone.now(), None
    job.save()
    if job.kind == Job.Kind.EXPERIMENT or job.backfill_id:
        wake(PROVE)


def retry_job(job: Job, error: str) -> None:
    if job.attempts >= MAX_ATTEMPTS:
        end_job(job, Job.State.FAILED, f"gave up after {job.attempts} attempts: {error}")
        return
    job.seconds += job.seconds_running
    job.state, job.error, job.lease_ends_at = Job.State.QUEUED, error, None
    job.expires_at = max(job.expires_at, timezone.now() + RETRY_GRACE)
    job.save()


def sweep() -> None:
    projects = Job.objects.filter(state__in=Job.LIVE).values_list("project", flat=True).distinct()
    for project_id in list(projects):
        with locked(project_id) as project:
            now = timezone.now()
            lapsed = Q(state=Job.State.RUNNING, lease_ends_at__lt=now)
            for job in project.jobs.filter(lapsed | Q(state=Job.State.QUEUED, expires_at__lt=now)):
                if job.in_ci:
                    end_job(job, Job.State.FAILED, "the CI job that claimed it never reported")
                elif job.state == Job.State.RUNNING:
                    retry_job(job, "the worker stopped renewing its lease")
                elif not _waits_for_a_visit(job, project.workers.all()):
                    end_job(job, Job.State.MISSED, _why_missed(job, project.workers.all()))
            offer_jobs(project_id)


def _waits_for_a_visit(job: Job, workers: Iterable[Worker]) -> bool:
    """A transient worker comes when it likes, so its job waits until the schedule fires again."""
    if not (job.slot and any(w.transient and w.expected and can_run(w, job) for w in workers)):
        return False
    return not job.slot.schedule.slots.filter(due_at__gt=job.slot.due_at, manual=False).exists()


def _why_missed(job: Job, workers: Iterable[Worker]) -> str:
    able = [worker for worker in workers if can_run(worker, job)]
    if not able:
        problems = [text for worker in workers for text in worker.problems if job.device == "cuda"]
        return "; ".join(["no worker matches it", *problems[:1]])
    if any(worker.online for worker in able):
        return "the workers that match it were busy"
    return "every worker that matches it is offline"
