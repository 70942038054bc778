"""`perfdb demo`: from nightly runs to an email that names the culprit."""

import importlib.util
import os
import socket
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

import typer

from perfdb.cli.demo_repository import SUITE, History
from perfdb.cli.process_manager import ProcessManager
from perfdb.cli.up import HOST, answers, start_server
from perfdb.measure.display import short_commit
from perfdb.measure.errors import PerfdbError
from perfdb.server import start_django


def demo() -> None:
    """Plant a slowdown in a small torch project, and watch the service find its commit.

    It uses the service at PERFDB_URL if that runs on the same database, and else starts one."""
    if importlib.util.find_spec("torch") is None:
        raise PerfdbError("the demo needs torch, which the extra perfdb[torch] installs")
    began = time.monotonic()
    start_django()
    from django.conf import settings

    from perfdb.server import first_start
    from perfdb.server.demo import Demo

    first_start.migrate()
    tour = Demo()
    folder = Path(tempfile.mkdtemp(prefix=f"{tour.project.slug}-", dir=settings.PERFDB_DATA))
    history = History(folder / SUITE)
    tour.watch(history.folder, SUITE)

    def say(text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - began), 60)
        print(f"{minutes:2}:{seconds:02}  {text}", flush=True)

    def wait() -> None:
        processes.restart_dead(0.3)
        if processes.stopping:
            raise typer.Exit(130)

    with ProcessManager() as processes:
        url = settings.PERFDB_URL
        login = {"Authorization": f"Bearer {tour.token}"}
        if own := not answers(f"{url}/api/v1/token/", login, timeout=5):
            port = _free_port(urlsplit(url).port or 0)
            url = os.environ["PERFDB_URL"] = settings.PERFDB_URL = f"http://{HOST}:{port}"
            start_server(processes, port)
        variables = {"PERFDB_URL": url, "PERFDB_TOKEN": tour.token, "PERFDB_LOG_LEVEL": "WARNING"}
        processes.start("worker", "--name=demo", "--no-gpu", **variables)
        say(f"The repository is {history.folder}")
        say(f"Follow along at {url}/p/{tour.project.slug}/")
        for night, commit in enumerate(history.nights(), 1):
            took = tour.run_night(wait)
            say(f"Night {night}, at commit {history.count} ({short_commit(commit)}): {took}")
            if tour.alert():
                break
        else:
            raise PerfdbError("no alert opened: this machine's timings are too erratic")
        while True:
            email = tour.email()
            for line in tour.new_trail_lines():
                say(line)
            if email:
                break
            wait()
        say("The email is sent")
        print(f"\n{email}\nThe slowdown was planted in {history.culprit}.")
    if own:
        print(f"`perfdb up` serves the project {tour.project.slug} again.")
    if history.culprit not in email.partition("Culprit:")[2]:
        raise PerfdbError("the email does not name that commit")


def _free_port(wanted: int) -> int:
    try:
        listener = socket.create_server((HOST, wanted))
    except OSError:
        listener = socket.create_server((HOST, 0))
    with listener:
        return int(listener.getsockname()[1])
