"""`perfdb worker`: a benchmark worker for this host's devices."""

import logging.config
import os
import socket
from pathlib import Path
from typing import Annotated

import typer

from perfdb.config.data_folder import data_folder


def worker(
    name: Annotated[
        str, typer.Option(envvar="PERFDB_WORKER_NAME", help="By default, the host name.")
    ] = "",
    environment: Annotated[
        str,
        typer.Option(
            envvar="PERFDB_ENVIRONMENT", help="This class of hardware. By default, from its model."
        ),
    ] = "",
    tag: Annotated[
        list[str] | None, typer.Option(envvar="PERFDB_TAGS", help="For schedules to aim at.")
    ] = None,
    cpu: Annotated[bool, typer.Option(help="Take CPU jobs.")] = True,
    gpu: Annotated[bool, typer.Option(help="Take GPU jobs, one for each card.")] = True,
    token_file: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="In place of PERFDB_TOKEN.")
    ] = None,
) -> None:
    """Run benchmark jobs on this host's devices, for the project of PERFDB_TOKEN."""
    from perfdb.client.api import Client
    from perfdb.config.logs import logging_config
    from perfdb.measure.worker_protocol import Registration
    from workers.fleet.celery_worker import serve
    from workers.fleet.devices import find_devices

    logging.config.dictConfig(logging_config())
    _warn_if_no_broker()
    if token_file:
        os.environ["PERFDB_TOKEN"] = token_file.read_text(encoding="utf-8")
    hostname = socket.gethostname()
    devices = find_devices(cpu=cpu, gpu=gpu)
    registration = Registration(name or hostname, devices, hostname, environment, tag or [])
    serve(Client.from_environment(), registration)


def _warn_if_no_broker() -> None:
    """Such a worker registers over HTTP and looks online, but no job ever reaches it."""
    if os.environ.get("REDIS_URL") or os.environ.get("DATABASE_URL"):
        return
    if not ((folder := data_folder()) / "perfdb.sqlite3").exists():
        logging.getLogger(__name__).warning(
            "REDIS_URL is not set, so this worker gets no jobs "
            "unless %s is the service's own PERFDB_DATA",
            folder,
        )
