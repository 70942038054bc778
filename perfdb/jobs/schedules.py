"""Schedules fire into slots, slots hold jobs, and a slot that lacks runs opens a notice."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import msgspec
from cronsim import CronSim, CronSimError
from django.db.models import F
from django.utils import timezone
from msgspec.structs import replace

from perfdb.events.log import append_event
from perfdb.jobs.backfills import end_backfill
from perfdb.jobs.credentials import without_logins
from perfdb.jobs.dispatch import end_job, offer_jobs
from perfdb.jobs.models import Backfill, Job, Notice, Schedule, Slot
from perfdb.jobs.schedule_environments import suite_targets
from perfdb.measure.codec import convert
from perfdb.measure.errors import InvalidInput
from perfdb.measure.job_specs import BUILT_IN_SUITES, Subject
from perfdb.projects.celery_wakeups import wake
from perfdb.projects.locks import locked
from perfdb.queues.celery_app import PROVE

MAX_JOBS = 500


def save_schedule(schedule: Schedule) -> Schedule:
    _check(schedule)
    with locked(schedule.project_id) as project:
        if project.schedules.filter(name=schedule.name).exclude(pk=schedule.pk).exists():
            raise InvalidInput("the project has a schedule of this name already", "name")
        schedule.next_due_at = next_due(schedule, timezone.now()) if schedule.enabled else None
        schedule.subject = without_logins(project.pk, schedule.subject)
        schedule.save()
        # It may be able to prove open alerts that came from uploads.
        wake(PROVE)
    return schedule


def delete_schedule(schedule: Schedule) -> None:
    """Its runs stay, and a job that is running finishes."""
    with locked(schedule.project_id):
        Schedule.objects.filter(pk=schedule.pk).update(deleted=True, next_due_at=None)
        for job in Job.objects.filter(slot__schedule=schedule, state=Job.State.QUEUED):
            end_job(job, Job.State.CANCELLED, "its schedule was deleted")
        for backfill in schedule.backfills.filter(state=Backfill.State.RUNNING):
            end_backfill(backfill, Backfill.State.CANCELLED)
        schedule.slots.update(settled=True)
        _close_notice(schedule)


def next_due(schedule: Schedule, after: datetime) -> datetime | None:
    """As in Debian's cron, a time that summer time skips or repeats fires once."""
    due = next(CronSim(schedule.cron, after.astimezone(ZoneInfo(schedule.time_zone))), None)
    return due.astimezone(UTC) if due else None


def run_now(schedule: Schedule) -> Slot:
    with locked(schedule.project_id):
        return _fire(schedule, timezone.now(), manual=True)


def fire_due(now: datetime | None = None) -> None:
    """After an outage a schedule fires once, not once for each slot that went by."""
    now = now or timezone.now()
    due = Schedule.objects.filter(enabled=True, next_due_at__lte=now)
    for pk, project_id in list(due.values_list("id", "project")):
        with locked(project_id):
            # Read again under the lock: a second beat's tick may have fired it meanwhile.
            if (schedule := due.filter(pk=pk).first()) and schedule.next_due_at:
                due_at, schedule.next_due_at = schedule.next_due_at, next_due(schedule, now)
                schedule.save(update_fields=["next_due_at"])
                if not schedule.slots.filter(due_at=due_at).exists():
                    _fire(schedule, due_at, manual=False)


def settle_slots() -> None:
    ended = Slot.objects.filter(settled=False).exclude(jobs__state__in=Job.LIVE)
    for slot in ended.select_related("schedule").order_by("due_at"):
        with locked(slot.schedule.project_id):
            if Slot.objects.filter(pk=slot.pk, settled=False).update(settled=True):
                _update_notice(slot)
    # Runs that a worker kept through an outage arrive after their slot was settled.
    for notice in Notice.objects.filter(closed_at=None).select_related("schedule"):
        latest = notice.schedule.slots.filter(settled=True).order_by("-due_at").first()
        if latest and set(latest.jobs.values_list("state", flat=True)) == {Job.State.DONE}:
            with locked(notice.schedule.project_id):
                _close_notice(notice.schedule)


def _update_notice(slot: Slot) -> None:
    jobs = list(slot.jobs.all())
    lost = [job for job in jobs if job.state in (Job.State.FAILED, Job.State.MISSED)]
    notices = slot.schedule.notices.filter(closed_at=None)
    if lost:
        lines = [f"{len(lost)} of {len(jobs)} jobs produced no run."]
        lines += [
            f"{job.suite} on {job.environment or job.device}: {job.error.splitlines()[0]}"
            for job in lost[:20]
        ]
        reason = "\n".join(lines)
        if not notices.update(reason=reason, missed_slots=F("missed_slots") + 1):
            notice = Notice.objects.create(schedule=slot.schedule, reason=reason)
            append_event(slot.schedule.project_id, "schedule.missed", notice=notice.pk)
    elif all(job.state == Job.State.DONE for job in jobs):
        _close_notice(slot.schedule)


def _close_notice(schedule: Schedule) -> None:
    for notice in schedule.notices.filter(closed_at=None):
        schedule.notices.filter(pk=notice.pk).update(closed_at=timezone.now())
        append_event(schedule.project_id, "schedule.resumed", notice=notice.pk)


def _fire(schedule: Schedule, due_at: datetime, *, manual: bool) -> Slot:
    slot = Slot.objects.create(schedule=schedule, due_at=due_at, manual=manual)
    spec = schedule.spec
    Job.objects.bulk_create(
        Job(
            project_id=schedule.project_id,
            slot=slot,
            order=msgspec.to_builtins(replace(spec, suite=suite, device=device)),
            device=device,
            tags=schedule.tags,
            environment=environment,
            expires_at=timezone.now() + timedelta(minutes=schedule.grace_minutes),
        )
        for suite, device, environment in suite_targets(schedule)
    )
    offer_jobs(schedule.project_id)
    return slot


def _check(schedule: Schedule) -> None:
    if schedule.time_zone not in available_timezones():
        raise InvalidInput("unknown; write it like Europe/Paris or UTC", "time_zone")
    try:
        if len(schedule.cron.split()) != 5:
            raise CronSimError("it needs five fields")
        CronSim(schedule.cron, timezone.now())
    except CronSimError as error:
        raise InvalidInput(f"{error}; write it like '0 2 * * *'", "cron") from None
    subject = convert(schedule.subject, Subject, "subject")
    if subject.kind != "installed" and not re.match(r"\s*[^\s-]", subject.location):
        raise InvalidInput("give a pip requirement or a repository", "subject.location")
    schedule.suites = list(dict.fromkeys(schedule.suites))
    schedule.environments = list(dict.fromkeys(schedule.environments))
    if not schedule.suites:
        raise InvalidInput("name at least one suite", "suites")
    if subject.kind != "git" and (unknown := set(schedule.suites) - set(BUILT_IN_SUITES)):
        reason = f"{min(unknown)!r} is not one of {', '.join(BUILT_IN_SUITES)}"
        raise InvalidInput(reason, "suites")
    if len(schedule.suites) * len(schedule.environments or [""]) > MAX_JOBS:
        raise InvalidInput(f"more than {MAX_JOBS} suites times environments", "suites")
