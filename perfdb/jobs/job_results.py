"""Stores what a job reported. Each function returns why the job failed, or else nothing.

Hold the project's lock."""

from perfdb.jobs.backfills import store_listing
from perfdb.jobs.models import Backfill, Job, Schedule
from perfdb.measure.codec import convert
from perfdb.measure.display import format_case
from perfdb.measure.document import RunDocument
from perfdb.measure.job_specs import SuiteSpec
from perfdb.measure.worker_protocol import Listing
from perfdb.results.ingest import Upload, ingest
from perfdb.results.models import Failure
from perfdb.results.version_order import time_among_versions


def store_runs(job: Job, documents: list[RunDocument]) -> str:
    subject = convert(job.order, SuiteSpec).subject
    for document in documents:
        # With no branch it would join the default branch, which need not hold its commit.
        if subject.kind == "git" and not (subject.follows_head or document.branch):
            document.candidate = True
    job.runs.set(ingest(job.project, Upload(documents)).runs)
    return _why_nothing_measured(job)


def store_for_backfill(
    job: Job, backfill: Backfill, documents: list[RunDocument], listing: Listing | None
) -> str:
    if job.kind == Job.Kind.LISTING:
        return store_listing(backfill, listing) if listing else "the worker listed no commit"
    entries = [entry for document in documents for entry in document.entries]
    if all(entry.error or entry.skipped for entry in entries):
        # A commit from before the benchmarks were written is no failure in their history.
        causes = (f"{format_case(e.name, e.params)}: {e.error or e.skipped}" for e in entries)
        return f"no case gave a result: {next(causes, 'the suite has no case')}"
    for document in documents:
        document.branch = backfill.branch or None
        if document.commit and not backfill.head:
            document.commit.time = time_among_versions(job.project, document.commit.id)
    job.runs.set(ingest(job.project, Upload(documents, imported=True)).runs)
    return ""


def _why_nothing_measured(job: Job) -> str:
    """Empty if the job's runs hold a result."""
    if job.runs.filter(result_count__gt=0).exists():
        return ""
    failures = Failure.objects.filter(run__in=job.runs.all()).order_by("kind", "id")
    if (first := failures.first()) is None:
        return "the suite has no case"
    if first.kind != Failure.Kind.SKIPPED:
        return f"no case gave a result: {first.case}: {first.reason}"
    # Such a schedule tries every suite on the GPU, also those that are written for the CPU alone.
    tries_both = job.slot and job.slot.schedule.device == Schedule.Devices.ALL
    return "" if tries_both and job.device == "cuda" else f"every case was skipped: {first.reason}"
