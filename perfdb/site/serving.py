"""Runs the service's three kinds of process."""

import sys

from perfdb.projects.wakeups import wake
from perfdb.queues.apps import SERVICE_QUEUE, TICK, WORKER_FLAGS
from perfdb.site import start_django


def web(bind: str, processes: int) -> None:
    from gunicorn.app.wsgiapp import run

    sys.argv = [
        "gunicorn",
        f"--bind={bind}",
        f"--workers={processes}",
        "--worker-class=gthread",
        "--threads=4",
        "--timeout=120",
        "--graceful-timeout=3",
        "--log-level=warning",
        "--no-control-socket",
        "perfdb.site.wsgi",
    ]
    run()


def analysis() -> None:
    _celery("worker", *WORKER_FLAGS, "--concurrency=4", f"--queues={SERVICE_QUEUE}")


def beat() -> None:
    # Its state need not outlive it: what is due is in the database.
    _celery("beat", "--scheduler=celery.beat:Scheduler")


def _celery(*arguments: str) -> None:
    start_django()
    from perfdb.site.celery import app

    # Beat's next tick may be a minute away, and a start is when a sweep is most needed.
    wake(TICK)
    app.start(["--quiet", "--skip-checks", *arguments, "--loglevel=WARNING"])
