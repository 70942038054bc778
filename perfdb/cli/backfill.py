"""`perfdb backfill`: have the workers measure a schedule's suites at past revisions."""

import time
from typing import Annotated, Any

import typer

from perfdb.cli.common_flags import Slug
from perfdb.cli.terminal import one_line, pluralize, print_stderr
from perfdb.client.api import Client
from perfdb.client.project import Project
from perfdb.measure.errors import PerfdbError

POLL_SECONDS = 2.0


def backfill(
    schedule: Annotated[int, typer.Argument(metavar="SCHEDULE_ID", help="See the Fleet page.")],
    slug: Slug,
    revisions: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="RANGE",
            help="A git range such as v1.0..main, or pip versions. By default, the last year.",
        ),
    ] = None,
    count: Annotated[
        int | None,
        typer.Option(min=1, help="Measure this many, evenly spread, and more round each step."),
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Show progress until it ends.")] = False,
) -> None:
    """Queue jobs for past commits or versions, coarse to fine. It needs an admin token."""
    project = Project(Client.from_environment(), slug)
    path = f"{project.path}backfills/"
    asked = {"schedule": schedule, "range": " ".join(revisions or ()), "count": count}
    started = project.client.request("POST", path, json=asked, attempts=1)
    print(one_line(f"Backfill {started['id']} is queued: {started['url']}"), flush=True)
    if wait:
        _wait(project.client, f"{path}{started['id']}/")


def _wait(client: Client, path: str) -> None:
    shown = ""
    while (backfill := client.request("GET", path))["state"] == "running":
        if (line := _describe(backfill["progress"])) != shown:
            print_stderr(shown := line)
        time.sleep(POLL_SECONDS)
    if backfill["state"] != "done":
        raise PerfdbError(backfill["error"] or "the backfill was cancelled")
    found = pluralize(len(backfill["alerts"]), "regression")
    print(f"{_describe(backfill['progress'])}. It found {found}.")


def _describe(progress: dict[str, Any]) -> str:
    return ", ".join(f"{number} {name}" for name, number in progress.items())
