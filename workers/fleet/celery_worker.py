"""Registers with the service, keeps a heartbeat, and listens on this worker's own queue."""

import hashlib
import logging
import threading
import time
from typing import Any

import msgspec
from celery.signals import worker_shutting_down

from perfdb.client.api import Client, Refused, Unreachable
from perfdb.config.data_folder import cache_folder, data_folder, touch_alive_file
from perfdb.measure.codec import convert
from perfdb.measure.errors import PerfdbError
from perfdb.measure.worker_protocol import Registered, Registration
from perfdb.queues.celery_app import RUN_JOB, make_app, worker_queue
from perfdb.queues.consumer import consume
from workers.fleet.job_runner import JobRunner
from workers.fleet.pending_reports import PendingReports

log = logging.getLogger(__name__)

HEARTBEATS_PER_LEASE = 6


def serve(client: Client, registration: Registration) -> None:
    project = _find_project(client)

    def register() -> Registered:
        body = msgspec.to_builtins(registration)
        answer = client.request("POST", f"projects/{project}/workers/", json=body)
        return convert(answer, Registered)

    registered = register()
    jobs_path = f"projects/{project}/jobs/"
    # By project and name, so that workers which share a folder post only their own reports.
    own = hashlib.sha256(f"{project}/{registration.name}".encode()).hexdigest()[:16]
    pending = PendingReports(data_folder() / "spool" / own, client, jobs_path)
    runner = JobRunner(client, jobs_path, registered.id, pending, cache_folder())
    app = make_app("perfdb.worker")

    @app.task(name=RUN_JOB, shared=False)
    def run_job(job_id: object) -> None:
        if type(job_id) is int:
            runner.run(job_id)

    @worker_shutting_down.connect(weak=False)
    def release_jobs(**_: Any) -> None:
        runner.close()

    def heartbeat() -> None:
        while not runner.closing:
            try:
                pending.flush()
                if register().id != registered.id:
                    log.error("this worker was deleted, and gets no jobs until it is restarted")
                else:
                    touch_alive_file()
            except (Unreachable, Refused) as error:
                log.warning("%s", error)
            except Exception:
                # Were this thread to end, the worker would look healthy and get no more jobs.
                log.exception("the heartbeat failed")
            time.sleep(registered.lease_seconds / HEARTBEATS_PER_LEASE)

    threading.Thread(target=heartbeat, daemon=True).start()
    devices = ", ".join(device.model or device.kind for device in registration.devices)
    log.info("working for %s, as environment %s: %s", project, registered.environment, devices)
    # A spare thread answers wake-ups for jobs that are gone while every device is busy.
    consume(app, worker_queue(registered.id), threads=len(registration.devices) + 1)


def _find_project(client: Client) -> str:
    """A host may boot before the service does, so this waits for it."""
    while True:
        try:
            token = client.request("GET", "token/", attempts=3)
        except Unreachable as error:
            log.warning("%s", error)
            time.sleep(2)
            continue
        if token["scope"] not in ("worker", "admin"):
            raise PerfdbError(f"a worker needs a token of scope worker, not {token['scope']}")
        return str(token["project"])
