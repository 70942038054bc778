"""A job's life on a worker: claimed, renewed, and reported or cancelled."""

from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.conf import settings
from django.utils import timezone

from perfdb.jobs.credentials import logins_for
from perfdb.jobs.dispatch import can_run, end_job, free_devices, may_take, offer_jobs, retry_job
from perfdb.jobs.experiments import BUDGET_SPENT, MIN_SECONDS, seconds_left
from perfdb.jobs.job_logs import keep_log, show_progress
from perfdb.jobs.job_results import store_for_backfill, store_runs
from perfdb.jobs.models import Job, JobOutput, Worker
from perfdb.jobs.schedule_environments import keep_in_environment
from perfdb.measure import limits
from perfdb.measure.codec import convert, to_document
from perfdb.measure.errors import Conflict, InvalidInput
from perfdb.measure.experiments import BisectionStep, ExperimentSpec
from perfdb.measure.limit_checks import check_entries
from perfdb.measure.worker_protocol import DeviceInfo, JobReport, Lease, Renewal
from perfdb.projects.locks import locked
from perfdb.projects.models import Project


def claim(job: Job, worker_id: int) -> Lease | None:
    """None if the worker cannot take the job, in which case the worker is offered another."""
    with locked(job.project_id) as project:
        worker = _worker(job, worker_id)
        job.refresh_from_db()
        free = free_devices(worker, worker.jobs.filter(state=Job.State.RUNNING))
        device = next((each for each in free if each["kind"] == job.device), None)
        lease = None
        queued = project.jobs.filter(state=Job.State.QUEUED)
        free_to_take = job.state == Job.State.QUEUED and device and may_take(worker, job, queued)
        if device and free_to_take and (spec := _spec_within_budget(project, job)):
            job.state, job.worker, job.device_id = Job.State.RUNNING, worker, device["id"]
            job.attempts += 1
            job.started_at, job.lease_ends_at = timezone.now(), _lease_end()
            keep_in_environment(job, worker.environment)
            job.save()
            seconds = settings.PERFDB_LEASE_SECONDS
            lease = Lease(job.pk, job.kind, spec, job.attempts, DeviceInfo(**device), seconds)
            lease.logins = logins_for(project, spec)
            if job.kind == Job.Kind.EXPERIMENT:
                lease.steps = convert(job.output.steps, list[BisectionStep])
        else:
            offer_jobs(project.pk, [worker])
    return lease


def renew(job: Job, renewal: Renewal) -> None:
    held = Job.objects.filter(
        pk=job.pk, state=Job.State.RUNNING, worker=renewal.worker, attempts=renewal.attempt
    )
    with locked(job.project_id):
        if not held.update(lease_ends_at=_lease_end()):
            raise Conflict(f"the lease is lost: the job is {job.state}", "attempt")
        if renewal.steps:
            JobOutput.objects.filter(job=job).update(steps=msgspec.to_builtins(renewal.steps))
        if renewal.log:
            show_progress(job, renewal.attempt, renewal.log)


def finish(job: Job, report: JobReport) -> None:
    """Runs and findings count even from a lapsed lease, since they were measured all the same. A
    failure counts only from the present one. A report that comes twice changes nothing."""
    given = {Job.Kind.SUITE: report.runs, Job.Kind.EXPERIMENT: report.finding}
    if any(kind != job.kind and each for kind, each in given.items()):
        raise InvalidInput("a suite reports runs, and an experiment a finding", "runs")
    check_entries([data.get("entries") for data in report.runs])
    documents = [to_document(data, f"runs[{index}]") for index, data in enumerate(report.runs)]
    with locked(job.project_id) as project:
        worker = _worker(job, report.worker)
        job.refresh_from_db()
        if job.in_ci or report.attempt > job.attempts or not can_run(worker, job):
            raise Conflict("this worker never held the job", "attempt")
        current = job.state == Job.State.RUNNING and job.attempts == report.attempt
        # An experiment that was given up has been judged already.
        in_time = report.finding is not None and job.state in Job.LIVE
        for document in documents:
            document.environment = worker.environment
        output = keep_log(job, report.attempt, report.log)
        was_stored = job.state in (Job.State.DONE, Job.State.CANCELLED) or job.runs.exists()
        if was_stored or not (documents or in_time or current):
            output.save()
            return
        if job.backfill and not report.released:
            job.worker = worker
            # An old commit that does not build is passed over, and not tried again.
            cause = report.error or store_for_backfill(job, job.backfill, documents, report.listing)
            end_job(job, Job.State.FAILED if cause else Job.State.DONE, cause[: limits.TEXT_CHARS])
        elif documents or report.finding:
            job.worker = worker
            cause = store_runs(job, documents) if documents else ""
            end_job(job, Job.State.FAILED if cause else Job.State.DONE, cause)
        elif report.released:
            retry_job(job, "the worker was shut down")
        else:
            retry_job(job, report.error[: limits.TEXT_CHARS] or "the worker reported no run")
        output.trace, output.finding = report.trace, msgspec.to_builtins(report.finding)
        output.save()
        offer_jobs(project.pk)


def cancel(job: Job) -> None:
    """A worker that is running it stops at its next renewal."""
    with locked(job.project_id):
        job.refresh_from_db()
        if job.state not in (*Job.LIVE, Job.State.CANCELLED):
            raise Conflict(f"the job is {job.state} already", "state")
        end_job(job, Job.State.CANCELLED)


def _spec_within_budget(project: Project, job: Job) -> dict[str, Any] | None:
    """An experiment may take what is left of the day's budget, and is missed if nothing is."""
    if job.kind != Job.Kind.EXPERIMENT:
        tracked = {"default_branch": project.main_branch, "branches": project.tracked_branches}
        return {**job.order, **tracked}
    left = seconds_left(project)
    if left < MIN_SECONDS:
        end_job(job, Job.State.MISSED, BUDGET_SPENT)
        return None
    return {**job.order, "timeout": min(convert(job.order, ExperimentSpec).timeout, left)}


def _worker(job: Job, worker_id: int) -> Worker:
    if worker := Worker.objects.filter(project=job.project_id, pk=worker_id).first():
        return worker
    raise InvalidInput("no such worker is registered in this project", "worker")


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.PERFDB_LEASE_SECONDS)
