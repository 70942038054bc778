"""Worker registration and heartbeats."""

from datetime import timedelta

import msgspec
from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from perfdb.jobs.dispatch import offer_jobs
from perfdb.jobs.environment_names import derive_environment
from perfdb.jobs.models import Job, Worker
from perfdb.measure.worker_protocol import Registration
from perfdb.projects.celery_wakeups import wake
from perfdb.projects.locks import locked
from perfdb.projects.models import Project
from perfdb.queues.celery_app import PROVE
from perfdb.results.stale_verdicts import mark_stale

# An idle worker asks far more often than its time needs writing.
WRITES_PER_LEASE = 12


def register(project: Project, registration: Registration) -> Worker:
    """A worker is known by its name."""
    with locked(project.pk):
        worker = project.workers.filter(name=registration.name).first() or Worker(
            project=project,
            name=registration.name,
            environment=derive_environment(registration.devices),
        )
        if worker.pk is None or not worker.online:
            _resume_proving(project.pk)
        worker.environment = registration.environment.strip() or worker.environment
        worker.hostname, worker.problems = registration.hostname, registration.problems
        worker.tags = sorted(set(registration.tags))
        worker.devices = msgspec.to_builtins(registration.devices)
        models = (device.model for device in registration.devices if device.model)
        worker.hardware = ", ".join(dict.fromkeys(models))
        worker.listens, worker.transient = registration.listens, registration.transient
        worker.last_seen_at, worker.has_left = timezone.now(), False
        worker.save()
        _forget_predecessors(worker)
        offer_jobs(project.pk, [worker])
    return worker


def note_heartbeat(worker: Worker) -> None:
    now, was_online = timezone.now(), worker.online
    recent = now - timedelta(seconds=settings.PERFDB_LEASE_SECONDS / WRITES_PER_LEASE)
    if worker.has_left or worker.last_seen_at < recent:
        worker.last_seen_at, worker.has_left = now, False
        Worker.objects.filter(pk=worker.pk).update(last_seen_at=now, has_left=False)
    if not was_online:
        _resume_proving(worker.project_id)


def _resume_proving(project_id: int) -> None:
    """Alerts and candidates get no experiment while every worker is offline, as all seem to be
    just after an outage of the service itself."""
    wake(PROVE)
    mark_stale(Q(project=project_id, run__experiments=None), ~Q(verdict="pass"))


def leave(worker: Worker) -> None:
    with locked(worker.project_id):
        Worker.objects.filter(pk=worker.pk).update(has_left=True)
        _forget_predecessors(worker)


def _forget_predecessors(worker: Worker) -> None:
    """Transient workers get a new name each time, so the newest stands for all like it."""
    if not worker.transient:
        return
    others = worker.project.workers.filter(transient=True, environment=worker.environment)
    for other in others.exclude(pk=worker.pk).exclude(jobs__state__in=Job.LIVE):
        if not other.online and (other.tags, other.kinds) == (worker.tags, worker.kinds):
            other.delete()
