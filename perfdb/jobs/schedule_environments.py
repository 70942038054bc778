"""A schedule that names no environment stays where it ran, so that it has one history."""

from perfdb.jobs.dispatch import worker_matches
from perfdb.jobs.models import Job, Schedule


def usual_environment(schedule: Schedule, device: str) -> str:
    """Empty, for any worker, if it has not run or no worker of that environment could run it."""
    jobs = Job.objects.filter(slot__schedule=schedule, device=device, runs__isnull=False)
    last = jobs.order_by("-id").values_list("runs__track__environment", flat=True).first()
    workers = schedule.project.workers.all()
    staffed = last and any(worker_matches(w, device, schedule.tags, last) for w in workers)
    return last if last and staffed else ""


def keep_in_environment(job: Job, environment: str) -> None:
    """The first claim settles it for the schedule's other waiting jobs. Hold the project's lock."""
    if job.slot and not job.environment:
        job.environment = environment
        alike = Job.objects.filter(slot__schedule=job.slot.schedule_id, device=job.device)
        alike.filter(state=Job.State.QUEUED, environment="").update(environment=environment)
