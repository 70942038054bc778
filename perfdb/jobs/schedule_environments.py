"""Where a schedule's suites run. One that names no environment stays where it ran, so that it has
one history."""

from typing import NamedTuple

from django.db.models import Q, QuerySet

from perfdb.jobs.dispatch import worker_matches
from perfdb.jobs.models import Device, Job, Schedule


class SuiteTarget(NamedTuple):
    """What each firing of a schedule has one job for."""

    suite: str
    device: str
    environment: str
    """Empty means any."""


def suite_targets(schedule: Schedule) -> list[SuiteTarget]:
    usual = {device: _usual_environment(schedule, device) for device in Device.values}
    return [
        SuiteTarget(suite, device, environment or usual[device])
        for environment in schedule.environments or [""]
        for device in _devices(schedule, environment)
        for suite in schedule.suites
    ]


def _usual_environment(schedule: Schedule, device: str) -> str:
    """Empty, for any worker, if it has not run or no worker of that environment could run it."""
    jobs = _jobs_of(schedule.pk, device).filter(runs__isnull=False)
    last = jobs.order_by("-id").values_list("runs__track__environment", flat=True).first()
    workers = schedule.project.workers.all()
    staffed = last and any(worker_matches(w, device, schedule.tags, last) for w in workers)
    return last if last and staffed else ""


def keep_in_environment(job: Job, environment: str) -> None:
    """The first claim settles it for the schedule's other waiting jobs. Hold the project's lock."""
    origin = job.slot or job.backfill
    if origin and job.kind == Job.Kind.SUITE and not job.environment:
        job.environment = environment
        alike = _jobs_of(origin.schedule_id, job.device)
        alike.filter(state=Job.State.QUEUED, environment="").update(environment=environment)


def _jobs_of(schedule_id: int, device: str) -> QuerySet[Job]:
    own = Q(slot__schedule=schedule_id) | Q(backfill__schedule=schedule_id)
    return Job.objects.filter(own, kind=Job.Kind.SUITE, device=device)


def _devices(schedule: Schedule, environment: str) -> list[str]:
    if schedule.device != Schedule.Devices.ALL:
        return [schedule.device]
    # A host that is down, or whose card does not work, counts, so that a notice opens.
    workers = schedule.project.workers.all()
    has_gpu = any(
        worker_matches(w, Device.CUDA, schedule.tags, environment)
        or (w.problems and worker_matches(w, Device.CPU, schedule.tags, environment))
        for w in workers
    )
    return [Device.CPU.value, Device.CUDA.value] if has_gpu else [Device.CPU.value]
