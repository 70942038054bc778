"""Runs one job: claim, run while renewing the lease, and report."""

import contextlib
import logging
import threading
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from perfdb.client.api import Client, Refused, Unreachable
from perfdb.measure.codec import UNSTORABLE, convert
from perfdb.measure.errors import PerfdbError
from perfdb.measure.experiments import BisectionStep, ExperimentSpec
from perfdb.measure.job_specs import ListingSpec, SuiteSpec
from perfdb.measure.worker_protocol import JobReport, Lease, Renewal
from workers.experiments.experiment_job import run_experiment
from workers.fleet.pending_reports import PendingReports
from workers.listing_job import list_commits
from workers.processes.log import Log
from workers.suite_job import Stopped, run_suite_job

log = logging.getLogger(__name__)

RENEWALS_PER_LEASE = 6
# A renewal also brings the log to the job's page, and a cancel to the worker.
MAX_RENEWAL_SECONDS = 3.0
LIVE_LOG_BYTES = 32_000


@dataclass
class Attempt:
    worker_id: int
    lease: Lease
    stop: threading.Event = field(default_factory=threading.Event)
    log: Log = field(default_factory=Log)
    log_sent: int = 0


@dataclass
class JobRunner:
    client: Client
    jobs_path: str
    pending: PendingReports
    cache: Path
    closing: threading.Event
    _attempt: Attempt | None = None

    def run(self, job_id: int, worker_id: int) -> bool:
        """Whether it got the job. It returns once all of the job's processes are gone."""
        # A job whose report still waits here looks abandoned, and must not be run again.
        if self.pending.holds(job_id) or (lease := self._claim(job_id, worker_id)) is None:
            return False
        log.info("job %s: %s on %s", job_id, lease.order.get("suite"), lease.device.kind)
        report = self._run_leased(Attempt(worker_id, lease))
        ending = "stopped" if report.released else "done"
        log.info("job %s: %s", job_id, report.error.partition("\n")[0] or ending)
        self.pending.put(job_id, report)
        self.pending.flush()
        return True

    def stop(self) -> None:
        if attempt := self._attempt:
            attempt.stop.set()

    def _claim(self, job_id: int, worker_id: int) -> Lease | None:
        try:
            return convert(self._post(job_id, "claim", worker=worker_id), Lease)
        except Refused as error:
            if error.status in (404, 409):
                return None
            raise

    def _run_leased(self, attempt: Attempt) -> JobReport:
        self._attempt = attempt
        if self.closing.is_set():
            attempt.stop.set()
        threading.Thread(target=self._renew, args=(attempt,), daemon=True).start()
        report = JobReport(attempt.worker_id, attempt.lease.attempt)
        try:
            self._run_job(attempt, report)
        except Stopped:
            report.released = True
        except PerfdbError as error:
            report.error = str(error)
            attempt.log.note(report.error.partition("\n")[0])
        except Exception as error:
            # A fault of perfdb's own, or a full disk, must be reported as a failure too.
            report.error, report.log = f"{type(error).__name__}: {error}", traceback.format_exc()
        finally:
            attempt.stop.set()
            self._attempt = None
        with attempt.log.file:
            report.log = attempt.log.text() + report.log
        report.error, report.log = (UNSTORABLE.sub("?", t) for t in (report.error, report.log))
        return report

    def _run_job(self, attempt: Attempt, report: JobReport) -> None:
        lease = attempt.lease
        shared: dict[str, Any] = {
            "cache": self.cache,
            "gpu_uuid": lease.device.id if lease.device.kind == "cuda" else None,
            "stop": attempt.stop,
            "log": attempt.log,
            "logins": lease.logins,
        }

        def keep(step: BisectionStep) -> None:
            lease.steps.append(step)
            self._renew_once(attempt)

        if lease.kind == "experiment":
            spec, steps = convert(lease.order, ExperimentSpec), list(lease.steps)
            report.finding, _ = run_experiment(spec, steps=steps, on_step=keep, **shared)
        elif lease.kind == "listing":
            del shared["gpu_uuid"]
            report.listing = list_commits(convert(lease.order, ListingSpec), **shared)
        else:
            outcome = run_suite_job(convert(lease.order, SuiteSpec), **shared)
            report.runs, report.trace = msgspec.to_builtins(outcome.documents), outcome.trace

    def _renew(self, attempt: Attempt) -> None:
        seconds = min(attempt.lease.seconds / RENEWALS_PER_LEASE, MAX_RENEWAL_SECONDS)
        # The log is closed when the attempt ends, which may be during a renewal.
        with contextlib.suppress(ValueError, OSError):
            while not attempt.stop.wait(seconds):
                self._renew_once(attempt)

    def _renew_once(self, attempt: Attempt) -> None:
        lease, written = attempt.lease, attempt.log.mark()
        text = attempt.log.text(max_bytes=LIVE_LOG_BYTES) if written > attempt.log_sent else ""
        renewal = Renewal(attempt.worker_id, lease.attempt, lease.steps, UNSTORABLE.sub("?", text))
        try:
            self._post(lease.job, "renew", **msgspec.to_builtins(renewal))
            attempt.log_sent = written
        except Refused:
            attempt.stop.set()
        except Unreachable as error:
            # The measurement goes on: if nobody else has run the job by then, it still counts.
            log.warning("job %s: the lease was not renewed: %s", lease.job, error)

    def _post(self, job_id: int, step: str, **body: object) -> object:
        return self.client.request(
            "POST", f"{self.jobs_path}{job_id}/{step}/", json=body, attempts=1
        )
