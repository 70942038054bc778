"""The flags that the commands for result files share."""

from pathlib import Path
from typing import Annotated

import typer

from perfdb.formats.options import CHOICES

Text = str | None


def _reading(flag: str, text: str) -> typer.models.OptionInfo:
    choices = CHOICES.get(flag.removeprefix("--").replace("-", "_"))
    told = f"{text}: {', '.join(choices)}." if choices else f"{text}."
    option: typer.models.OptionInfo = typer.Option(flag, help=told, rich_help_panel="Reading files")
    return option


def _placing(text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(help=text, rich_help_panel="Placing the run")
    return option


Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Result files, or folders of them.")
]
Project = Annotated[str, typer.Option(envvar="PERFDB_PROJECT", help="The project's slug.")]

FileFormat = Annotated[Text, _reading("--file-format", "The format, if it is not recognised")]
Unit = Annotated[Text, _reading("--unit", "The unit of values that have none, such as ms")]
Better = Annotated[Text, _reading("--better", "The direction of values that have none")]
Times = Annotated[Text, _reading("--times", "What TensorFlow's times are")]
Dates = Annotated[Text, _reading("--dates", "How a CSV writes 01/02/2026")]
Decimal = Annotated[Text, _reading("--decimal", "A CSV's decimal mark")]

Suite = Annotated[Text, _placing("The suite. By default the file's, else default.")]
Environment = Annotated[Text, _placing("The class of hardware, such as h100. Not a host name.")]
Branch = Annotated[Text, _placing("The branch. By default the file's, else git's or the CI's.")]
Commit = Annotated[Text, _placing("The commit measured. By default the file's, else git's HEAD.")]
Parents = Annotated[Text, _placing("Its parents' ids, separated by commas.")]
CommitTime = Annotated[Text, _placing("Its commit time, such as 2026-12-01T10:00:00Z.")]
Base = Annotated[Text, _placing("The commit to compare with. This makes the run a candidate.")]
