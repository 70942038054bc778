"""Listens on a worker's own Celery queues, whose messages wake its loop."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from celery.signals import worker_shutting_down

from perfdb.queues.celery_app import RUN_JOB, make_app, worker_queue
from perfdb.queues.consumer import consume
from workers.fleet.work_loop import WorkLoop


def run_with_wake_ups(loop: WorkLoop) -> None:
    """Celery needs the main thread. The loop goes on polling while the broker is away."""
    app = make_app("perfdb.worker")

    @app.task(name=RUN_JOB, shared=False)
    def run_job(job_id: object) -> None:
        loop.woken.set()

    @worker_shutting_down.connect(weak=False)
    def hand_job_back(**_: Any) -> None:
        loop.close()

    def work() -> None:
        try:
            loop.run()
        except BaseException:
            # Else the process would look healthy, and take no more jobs.
            os.kill(os.getpid(), signal.SIGTERM)
            raise

    queues = [worker_queue(link.registered.id) for link in loop.links.values()]
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        try:
            consume(app, ",".join(queues), threads=1)
        finally:
            loop.close()
            working.result()
