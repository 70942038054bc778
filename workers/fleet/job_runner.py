"""Runs one job: claim, run while renewing the lease, and report."""

import logging
import threading
import traceback
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from perfdb.client.api import Client, Refused, Unreachable
from perfdb.measure.codec import UNSTORABLE, convert
from perfdb.measure.errors import PerfdbError
from perfdb.measure.experiments import BisectionStep, ExperimentSpec
from perfdb.measure.job_specs import SuiteSpec
from perfdb.measure.worker_protocol import JobReport, Lease
from workers.experiments.experiment_job import run_experiment
from workers.fleet.pending_reports import PendingReports
from workers.suite_job import Stopped, run_suite_job

log = logging.getLogger(__name__)

RENEWALS_PER_LEASE = 6


@dataclass
class JobRunner:
    client: Client
    jobs_path: str
    worker_id: int
    pending: PendingReports
    cache: Path
    closing: bool = False
    running: set[threading.Event] = field(default_factory=set)

    def run(self, job_id: int) -> None:
        try:
            # A job whose report still waits here looks abandoned, and must not be run again.
            if self.closing or self.pending.holds(job_id) or (lease := self._claim(job_id)) is None:
                return
            log.info("job %s: %s on %s", job_id, lease.order.get("suite"), lease.device.kind)
            report = self._run_leased(lease)
            ending = "stopped" if report.released else "done"
            log.info("job %s: %s", job_id, report.error.partition("\n")[0] or ending)
            self.pending.put(job_id, report)
            self.pending.flush()
        except (Unreachable, Refused) as error:
            log.warning("job %s has to wait: %s", job_id, error)

    def close(self) -> None:
        """Stop the running jobs, which are then handed back."""
        self.closing = True
        for stop in list(self.running):
            stop.set()

    def _claim(self, job_id: int) -> Lease | None:
        try:
            return convert(self._post(job_id, "claim"), Lease)
        except Refused as error:
            if error.status in (404, 409):
                return None
            raise

    def _run_leased(self, lease: Lease) -> JobReport:
        stop = threading.Event()
        self.running.add(stop)
        if self.closing:
            stop.set()
        threading.Thread(target=self._renew, args=(lease, stop), daemon=True).start()
        report = JobReport(self.worker_id, lease.attempt)
        try:
            self._run_job(lease, stop, report)
        except Stopped:
            report.released = True
        except PerfdbError as error:
            report.error = report.log = str(error)
        except Exception as error:
            # A fault of perfdb's own, or a full disk, must be reported as a failure too.
            report.error, report.log = f"{type(error).__name__}: {error}", traceback.format_exc()
        finally:
            stop.set()
            self.running.discard(stop)
        report.error, report.log = (UNSTORABLE.sub("?", t) for t in (report.error, report.log))
        return report

    def _run_job(self, lease: Lease, stop: threading.Event, report: JobReport) -> None:
        gpu_uuid = lease.device.id if lease.device.kind == "cuda" else None
        if lease.kind == "experiment":

            def keep(step: BisectionStep) -> None:
                lease.steps.append(step)
                self._renew_once(lease, stop)

            report.finding, report.log = run_experiment(
                convert(lease.order, ExperimentSpec),
                cache=self.cache,
                gpu_uuid=gpu_uuid,
                stop=stop,
                steps=list(lease.steps),
                on_step=keep,
            )
            return
        spec = convert(lease.order, SuiteSpec)
        outcome = run_suite_job(spec, cache=self.cache, gpu_uuid=gpu_uuid, stop=stop)
        report.runs = msgspec.to_builtins(outcome.documents)
        report.log, report.trace = outcome.log, outcome.trace

    def _renew(self, lease: Lease, stop: threading.Event) -> None:
        while not stop.wait(lease.seconds / RENEWALS_PER_LEASE):
            self._renew_once(lease, stop)

    def _renew_once(self, lease: Lease, stop: threading.Event) -> None:
        try:
            steps = msgspec.to_builtins(lease.steps)
            self._post(lease.job, "renew", attempt=lease.attempt, steps=steps)
        except Refused:
            stop.set()
        except Unreachable as error:
            # The measurement goes on: if nobody else has run the job by then, it still counts.
            log.warning("job %s: the lease was not renewed: %s", lease.job, error)

    def _post(self, job_id: int, step: str, **fields: object) -> object:
        path, body = f"{self.jobs_path}{job_id}/{step}/", {"worker": self.worker_id, **fields}
        return self.client.request("POST", path, json=body, attempts=1)
