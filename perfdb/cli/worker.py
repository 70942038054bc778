"""`perfdb worker`: a benchmark worker for this host's devices."""

import logging.config
import os
import signal
import socket
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from perfdb.client.api import Client
from perfdb.config.data_folder import data_folder
from perfdb.config.logs import logging_config
from perfdb.measure.worker_protocol import Registration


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
    gpu: Annotated[bool, typer.Option(help="Take GPU jobs.")] = True,
    cores: Annotated[
        str,
        typer.Option(
            envvar="PERFDB_CORES",
            help="Use only these, such as 0-7, and run beside workers on other cores and cards.",
        ),
    ] = "",
    drain: Annotated[
        bool,
        typer.Option("--drain", help="Take the waiting jobs and those that follow, then exit."),
    ] = False,
    token_file: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="In place of PERFDB_TOKEN.")
    ] = None,
) -> None:
    """Run benchmark jobs on this host's devices, for the projects of PERFDB_TOKEN."""
    from workers.fleet.devices import find_devices
    from workers.fleet.host_lock import HostLock, restrict_to_cores
    from workers.fleet.work_loop import WorkLoop

    logging.config.dictConfig(logging_config())
    if token_file:
        os.environ["PERFDB_TOKEN"] = token_file.read_text(encoding="utf-8")
    own_cores = restrict_to_cores(cores) if cores else []
    hostname, (devices, problems) = socket.gethostname(), find_devices(cpu=cpu, gpu=gpu)
    for problem in problems:
        logging.getLogger(__name__).warning("%s", problem)
    name = name or (f"{hostname} cores {cores}"[:200] if cores else hostname)
    registration = Registration(name, devices, hostname, environment, tag or [], problems=problems)
    registration.transient, registration.listens = drain, not drain and _has_broker()
    lock = HostLock(own_cores, [device.id for device in devices if device.kind == "cuda"])
    loop = WorkLoop(Client.from_environment(), registration, lock)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.close())
    loop.connect()
    if registration.listens and loop.links:
        from workers.fleet.celery_worker import run_with_wake_ups

        run_with_wake_ups(loop)
    else:
        loop.run()


def _has_broker() -> bool:
    """Redis, or the message files of a service that keeps its data in the same folder."""
    shares_folder = (data_folder() / "messages").is_dir()
    return bool(find_spec("celery") and (os.environ.get("REDIS_URL") or shares_folder))
