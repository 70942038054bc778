"""Worker registration and heartbeats."""

import re

import msgspec
from django.utils import timezone
from django.utils.text import slugify

from perfdb.jobs.dispatch import offer_jobs
from perfdb.jobs.models import Worker
from perfdb.measure.worker_protocol import DeviceInfo, Registration
from perfdb.projects.celery_wakeups import wake
from perfdb.projects.locks import locked
from perfdb.projects.models import Project
from perfdb.queues.celery_app import PROVE

MARKETING = re.compile(
    r"\((r|tm)\)|@.*|\b(nvidia|geforce|tesla|cpu|processor|\d+-core|\d+gb|hbm\w*)\b", re.IGNORECASE
)


def register(project: Project, registration: Registration) -> Worker:
    """Also the heartbeat. A worker is known by its name."""
    with locked(project.pk):
        worker = project.workers.filter(name=registration.name).first() or Worker(
            project=project,
            name=registration.name,
            environment=derive_environment(registration.devices),
        )
        if worker.pk is None or not worker.online:
            # Alerts may have been waiting for a worker.
            wake(PROVE)
        worker.environment = registration.environment.strip() or worker.environment
        worker.hostname = registration.hostname
        worker.tags = sorted(set(registration.tags))
        worker.devices = msgspec.to_builtins(registration.devices)
        models = (device.model for device in registration.devices if device.model)
        worker.hardware = ", ".join(dict.fromkeys(models))
        worker.last_seen_at = timezone.now()
        worker.save()
        offer_jobs(project.pk, [worker])
    return worker


def derive_environment(devices: list[DeviceInfo]) -> str:
    """`h100` for a host with that GPU, else a name from its CPU's model."""
    device = max(devices, key=lambda device: device.kind == "cuda")
    return slugify(MARKETING.sub(" ", device.model))[:64] or device.kind
