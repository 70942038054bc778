"""Runs a Celery worker on one queue, without Celery's remarks to the console."""

import logging
import warnings
from typing import Any

from celery import Celery
from celery.apps import worker
from celery.exceptions import SecurityWarning

# Threads suffice, as benchmarks run in interpreters of their own. Workers need not know each other.
FLAGS = ["--pool=threads", "--without-gossip", "--without-mingle", "--without-heartbeat"]


class QuietWorker(worker.Worker):
    def install_platform_tweaks(self, controller: Any) -> None:
        super().install_platform_tweaks(controller)
        worker.install_worker_term_handler(controller, verbose=False)  # type: ignore[attr-defined]


def consume(app: Celery, queue: str, threads: int) -> None:
    # It is about running as root, where a pickled message could run code. Only JSON is accepted.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    logging.captureWarnings(True)
    app.Worker = app.subclass_with_self(QuietWorker, name="Worker")  # type: ignore[misc]
    options = [*FLAGS, f"--concurrency={threads}", f"--queues={queue}"]
    app.start(["--quiet", "--skip-checks", "worker", *options])
