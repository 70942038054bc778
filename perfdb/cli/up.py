"""The whole service in one command."""

import contextlib
import importlib.util
import os
import socket
from typing import Annotated
from urllib.parse import urlsplit

import typer
import urllib3

from perfdb.cli.process_manager import ProcessManager
from perfdb.measure.errors import PerfdbError
from perfdb.server import start_django

HOST = "127.0.0.1"


def up(
    port: Annotated[
        int | None,
        typer.Option(
            min=1, max=65535, help="On loopback. By default that of a local PERFDB_URL, or 8000."
        ),
    ] = None,
    bench: Annotated[bool, typer.Option(help="Run a benchmark worker on this host.")] = True,
) -> None:
    """Migrate, then run the web server, analysis, beat and a benchmark worker until Ctrl-C."""
    with ProcessManager() as processes:
        start_service(processes, port or _default_port(), bench)
        while not processes.stopping:
            processes.restart_dead()


def start_service(processes: ProcessManager, port: int, bench: bool) -> None:
    local = f"http://{HOST}:{port}"
    _check_free(port)
    url = os.environ["PERFDB_URL"] = os.environ.get("PERFDB_URL") or local
    start_django()
    from django.conf import settings
    from django.db import connection

    from perfdb.server import first_start

    first_start.migrate()
    if welcome := first_start.set_up("smoke"):
        print(welcome, end="\n\n", flush=True)
    token_file = settings.PERFDB_DATA / "worker-token"
    if bench and importlib.util.find_spec("torch") is None:
        print("The built-in suites need torch: install perfdb with its `torch` extra.", flush=True)
    bench = bench and first_start.ensure_worker_token(token_file)
    connection.close()

    start_server(processes, port)
    if processes.stopping:
        return
    if bench:
        processes.start("worker", f"--token-file={token_file}", PERFDB_URL=local)
    listening = "" if url.rstrip("/") == local else f", and listens on {HOST}:{port}"
    print(f"perfdb is running at {url}{listening}", flush=True)
    print(f"Its data is in {settings.PERFDB_DATA}. Ctrl-C stops it.", flush=True)


def start_server(processes: ProcessManager, port: int) -> None:
    processes.start("serve", "web", f"--bind={HOST}:{port}")
    processes.start("serve", "analysis")
    processes.start("serve", "beat")
    while not processes.stopping and not answers(f"http://{HOST}:{port}/healthz"):
        processes.restart_dead()


def _default_port() -> int:
    """Every link is built from PERFDB_URL, so one that points here must be answered."""
    with contextlib.suppress(ValueError):  # The settings say what is wrong with the address.
        url = urlsplit(os.environ.get("PERFDB_URL", ""))
        if url.scheme == "http" and url.hostname in (HOST, "localhost") and url.port:
            return url.port
    return 8000


def _check_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        hint = "choose another with --port"
        raise PerfdbError(f"cannot use port {port} ({reason}); {hint}") from None


def answers(url: str, headers: dict[str, str] | None = None, timeout: float = 1) -> bool:
    try:
        reply = urllib3.request("GET", url, headers=headers, timeout=timeout, retries=False)
    except urllib3.exceptions.HTTPError:
        return False
    return reply.status == 200
