"""Runs the service's three kinds of process."""

import os
from typing import Any

from celery import Celery

from perfdb.config.logs import logging_config
from perfdb.projects.celery_wakeups import wake
from perfdb.queues.celery_app import SERVICE_QUEUE, TICK
from perfdb.server import start_django, tune_interpreter

# Enough that a verdict finds one free while uploads wait. Each may hold a database connection.
WEB_THREADS, MIN_THREADS_PER_PROCESS = 32, 4


def web(bind: str, processes: int) -> None:
    from gunicorn.app.base import BaseApplication

    options = {
        "bind": bind,
        "workers": processes,
        "worker_class": "gthread",
        "threads": max(WEB_THREADS // processes, MIN_THREADS_PER_PROCESS),
        "timeout": 120,
        "graceful_timeout": 3,
        "loglevel": "warning",
        "logconfig_dict": logging_config(),
        "control_socket_disable": True,
    }

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            from perfdb.server.wsgi import application

            return application

    Server().run()


def analysis() -> None:
    # Where it shares cores with the web server, requests go first.
    os.nice(5)
    tune_interpreter()
    from perfdb.queues.consumer import consume

    consume(_celery(), SERVICE_QUEUE, threads=4)


def beat() -> None:
    # Its state need not outlive it: what is due is in the database.
    _celery().start(["--quiet", "--skip-checks", "beat", "--scheduler=celery.beat:Scheduler"])


def _celery() -> Celery:
    start_django()
    from perfdb.server.celery import app

    # Beat's next tick may be a minute away, and a start is when a sweep is most needed.
    wake(TICK)
    return app
