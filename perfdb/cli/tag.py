"""`perfdb tag`: tell the service of this clone's tags."""

from pathlib import Path
from typing import Annotated

import typer

from perfdb.cli.common_flags import Slug
from perfdb.cli.terminal import pluralize
from perfdb.client import git
from perfdb.client.api import Client
from perfdb.client.project import Project
from perfdb.measure.errors import InvalidInput, PerfdbError


def tag(
    slug: Slug,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="NAME", help="By default, all of them.")
    ] = None,
) -> None:
    """Send this clone's tags, so that releases can be compared and reported."""
    if reason := git.why_unreadable(Path.cwd()):
        raise PerfdbError(reason)
    known = git.tags(Path.cwd())
    if missing := [name for name in names or () if name not in known]:
        raise InvalidInput(f"this clone has no tag {missing[0]!r}", "NAME")
    project, chosen = Project(Client.from_environment(), slug), names or list(known)
    for name in chosen:
        commit = git.describe_commit(Path.cwd(), known[name])
        body = {"name": name, "commit": commit.id, "time": commit.time and commit.time.isoformat()}
        project.client.request("POST", f"{project.path}tags/", json=body)
    print(f"Sent {pluralize(len(chosen), 'tag')}.")
