"""Starts and ends backfills, and stores what their jobs report."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from django.db.models import Count, Q, QuerySet
from django.utils import timezone
from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion, Version

from perfdb.events.log import append_event
from perfdb.jobs.dispatch import end_job, offer_jobs
from perfdb.jobs.models import MAX_ABSENCE, MAX_BACKFILL_COUNT, Backfill, Job, Schedule
from perfdb.jobs.schedule_environments import SuiteTarget, suite_targets
from perfdb.measure.codec import convert
from perfdb.measure.errors import Conflict, InvalidInput
from perfdb.measure.job_specs import ListingSpec, Subject
from perfdb.measure.worker_protocol import Listing
from perfdb.projects.celery_wakeups import wake
from perfdb.projects.locks import locked
from perfdb.queues.celery_app import PROVE
from perfdb.results.commit_order import place

REF = r"[^\s.-](?:[^\s.]|\.(?!\.))*"
GIT_RANGE = re.compile(rf"(?:{REF}\.\.)?(?:{REF})?")


class Progress(NamedTuple):
    """In jobs. `left` grows where a step appears."""

    measured: int
    failed: int
    skipped: int
    left: int

    @property
    def total(self) -> int:
        return sum(self)

    @property
    def ended(self) -> int:
        return self.total - self.left


def start_backfill(schedule: Schedule, text: str, count: int | None) -> Backfill:
    subject = convert(schedule.subject, Subject)
    backfill = Backfill(project_id=schedule.project_id, schedule=schedule, count=count)
    backfill.range, backfill.subject = text.strip(), schedule.subject
    if subject.kind != "git":
        backfill.revisions = _versions(backfill.range)
        _package(subject)
    elif not (backfill.range.isprintable() and GIT_RANGE.fullmatch(backfill.range)):
        raise InvalidInput("write it as OLD..NEW, such as v1.0..main or HEAD~200..HEAD", "range")
    with locked(schedule.project_id):
        if running := schedule.backfills.filter(state=Backfill.State.RUNNING).first():
            raise Conflict(f"backfill {running.pk} of this schedule is still running", "schedule")
        backfill.save()
        if subject.kind == "git":
            spec = ListingSpec(subject, backfill.range)
            _new_job(backfill, suite_targets(schedule)[0], spec, Job.Kind.LISTING).save()
            offer_jobs(schedule.project_id)
        wake(PROVE)
    return backfill


def store_listing(backfill: Backfill, listing: Listing) -> str:
    """Why it cannot be measured, or else nothing. Hold the project's lock."""
    project, commits = backfill.project, listing.commits
    if listing.branch and not project.tracks_branch(listing.branch):
        return f"the commits are on {listing.branch}, which is not a tracked branch"
    if backfill.count is None and len(commits) > MAX_BACKFILL_COUNT:
        return f"the range holds {len(commits):,} commits: say how many of them to measure"
    # Also those that will not be measured, which order the rest and are their suspects.
    place(project, [(commit, timezone.now()) for commit in commits])
    backfill.revisions = [commit.id for commit in commits]
    backfill.branch, backfill.head = listing.branch or "", listing.head
    backfill.save()
    return ""


def queue_revisions(backfill: Backfill, target: SuiteTarget, revisions: Iterable[str]) -> None:
    subject, spec = convert(backfill.subject, Subject), backfill.schedule.spec
    spec = replace(spec, suite=target.suite, device=target.device, fallback_commit=backfill.head)
    for revision in revisions:
        if subject.kind == "git":
            spec.subject = replace(subject, ref=revision)
        else:
            spec.subject = replace(subject, kind="pip", location=f"{_package(subject)}=={revision}")
        _new_job(backfill, target, spec, Job.Kind.SUITE).save()


def revision_of(job: Job) -> str:
    subject = convert(job.order["subject"], Subject)
    return subject.ref or subject.location.rpartition("==")[2]


def cancel_backfill(backfill: Backfill) -> None:
    with locked(backfill.project_id):
        backfill.refresh_from_db()
        if backfill.state == Backfill.State.RUNNING:
            end_backfill(backfill, Backfill.State.CANCELLED)
        elif backfill.state != Backfill.State.CANCELLED:
            raise Conflict(f"the backfill is {backfill.state} already", "state")


def end_backfill(backfill: Backfill, state: str, error: str = "") -> None:
    """Its runs stay. Hold the project's lock."""
    for job in backfill.jobs.filter(state__in=Job.LIVE):
        end_job(job, Job.State.CANCELLED, "its backfill ended")
    backfill.state, backfill.error, backfill.ended_at = state, error, timezone.now()
    backfill.waiting = 0
    backfill.save()
    if state != Backfill.State.CANCELLED:
        append_event(backfill.project_id, "backfill.ended", backfill=backfill.pk)


def with_job_counts(backfills: QuerySet[Backfill]) -> QuerySet[Backfill]:
    """What `progress` reads."""

    def jobs_that_are(*states: str) -> Count:
        return Count("jobs", filter=Q(jobs__kind=Job.Kind.SUITE, jobs__state__in=states))

    counted: QuerySet[Backfill] = (
        backfills.select_related("schedule")
        .defer("revisions")
        .annotate(
            jobs_done=jobs_that_are(Job.State.DONE),
            jobs_failed=jobs_that_are(Job.State.FAILED, Job.State.MISSED),
            jobs_live=jobs_that_are(*Job.LIVE),
        )
    )
    return counted


def progress(backfill: Backfill) -> Progress:
    done, failed, live = (getattr(backfill, f"jobs_{name}") for name in ("done", "failed", "live"))
    return Progress(done, failed, backfill.skipped, live + backfill.waiting)


def _new_job(backfill: Backfill, target: SuiteTarget, spec: msgspec.Struct, kind: str) -> Job:
    return Job(
        project_id=backfill.project_id,
        backfill=backfill,
        kind=kind,
        order=msgspec.to_builtins(spec),
        device=target.device,
        tags=backfill.schedule.tags,
        environment=target.environment,
        expires_at=timezone.now() + MAX_ABSENCE,
    )


def _versions(text: str) -> list[str]:
    versions = set()
    for word in text.replace(",", " ").replace(";", " ").split() or [""]:
        try:
            versions.add(Version(word.rpartition("==")[2]))
        except InvalidVersion:
            reason = "this schedule measures a package, so list its versions: 2.12.0, 2.13.0"
            raise InvalidInput(f"{word[:60]!r} is no version; {reason}", "range") from None
    return [str(version) for version in sorted(versions)]


def _package(subject: Subject) -> str:
    """With its extras. The worker's own torch has its past in pip's releases."""
    try:
        requirement = Requirement(subject.location if subject.kind == "pip" else "torch")
    except InvalidRequirement:
        raise InvalidInput("its subject is not a pip requirement", "schedule") from None
    extras = ",".join(sorted(requirement.extras))
    return f"{requirement.name}[{extras}]" if extras else requirement.name
