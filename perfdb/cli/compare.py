"""`perfdb compare`: any two stored runs or revisions."""

from pathlib import Path
from typing import Annotated

import typer

from perfdb.cli.common_flags import AsJson, Slug, with_flag_groups
from perfdb.cli.reports_and_exit_codes import Reports, report
from perfdb.client.api import Client
from perfdb.client.project import Project
from perfdb.client.run_placement import full_id

SideArgument = Annotated[
    str, typer.Argument(help="A git ref, date, commit, run, environment or param=value.")
]


@with_flag_groups
def compare(
    before: SideArgument,
    after: SideArgument,
    slug: Slug,
    reports: Reports,
    suite: Annotated[str | None, typer.Option(help="Only this suite.")] = None,
    environment: Annotated[str | None, typer.Option(help="Only this environment.")] = None,
    across: Annotated[str | None, typer.Option(help="Params to pair across.")] = None,
    as_json: AsJson = False,
) -> None:
    """Compare any two stored sides. Exits as `perfdb check` does."""
    old, new = (side if ":" in side else full_id(Path.cwd(), side) for side in (before, after))
    project = Project(Client.from_environment(), slug)
    comparison = project.compare(
        before=old, after=new, suite=suite, environment=environment, across=across
    )
    raise report([comparison], reports, as_json)
