"""Celery apps on Redis or, with no REDIS_URL, on files."""

import os
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from celery import Celery
from celery.signals import setup_logging

from perfdb.config.data_folder import data_folder

SERVICE_QUEUE = "perfdb.service"

ANALYZE = "perfdb.analyze"
DELIVER = "perfdb.deliver"
JUDGE = "perfdb.judge"
PROVE = "perfdb.prove"
TICK = "perfdb.tick"
RUN_JOB = "perfdb.run_job"


@setup_logging.connect
def _leave_logging_alone(**_: Any) -> None:
    """While this signal has a receiver, Celery keeps the logging that the process set up."""


def worker_queue(worker_id: int) -> str:
    return f"perfdb.worker.{worker_id}"


def make_app(name: str, *, retry_broker: bool = True) -> Celery:
    """Without `retry_broker` it gives up on a dead broker at once, as a web request must."""
    app = Celery(name, set_as_current=False)
    app.conf.update(
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        task_default_queue=SERVICE_QUEUE,
        task_publish_retry=retry_broker,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        # Else any client of the broker could shut every worker down.
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_prefetch_multiplier=0,
        **_broker(retry_broker),
    )
    return app


def _broker(retry_broker: bool) -> dict[str, Any]:
    if url := os.environ.get("REDIS_URL"):
        options: dict[str, Any] = {
            "visibility_timeout": int(os.environ.get("PERFDB_VISIBILITY_TIMEOUT") or 3600),
            # Else a broker that hangs, or a host that vanishes, would be waited on for ever.
            "socket_connect_timeout": 5,
            "socket_timeout": 10,
            "socket_keepalive": True,
        }
        if not retry_broker:
            options |= {"max_retries": 0, "socket_connect_timeout": 1, "socket_timeout": 1}
        return {"broker_url": _verified(url), "broker_transport_options": options}
    messages = data_folder() / "messages"
    messages.mkdir(exist_ok=True)
    return {
        "broker_url": "filesystem://localhost/",
        "broker_transport": "perfdb.queues.file_transport:Transport",
        "broker_transport_options": {
            "data_folder_in": str(messages),
            "data_folder_out": str(messages),
            "control_folder": str(messages / "control"),
        },
    }


def _verified(url: str) -> str:
    """Left to itself, Kombu accepts any certificate from a `rediss://` server."""
    parts = urlsplit(url)
    if parts.scheme != "rediss":
        return url
    checks = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true"}
    return parts._replace(query=urlencode(checks | dict(parse_qsl(parts.query)))).geturl()
