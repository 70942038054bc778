"""`perfdb manage`: Django's management commands."""

import typer

from perfdb.server import run_management_command


def manage(context: typer.Context) -> None:
    """Run a management command, such as create_project or create_token."""
    run_management_command(context.args)
