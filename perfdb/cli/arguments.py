"""The flags that the commands for result files share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from perfdb.client.placement import Placement
from perfdb.formats.options import CHOICES, ReadOptions

Files = Annotated[
    list[Path], typer.Argument(metavar="FILE", help="Result files, or folders of them.")
]
Slug = Annotated[
    str, typer.Option("--project", envvar="PERFDB_PROJECT", help="The project's slug.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@dataclass(frozen=True)
class Reports:
    markdown: str | None = None
    junit: str | None = None


# A record of text fields -> its heading in the help, and each field's help.
GROUPS: dict[type, tuple[str, dict[str, str]]] = {
    ReadOptions: (
        "Reading files",
        {
            "file_format": "The format, if it is not recognised",
            "unit": "The unit of values that have none, such as ms",
            "better": "The direction of values that have none",
            "times": "What TensorFlow's times are",
            "dates": "How a CSV writes 01/02/2026",
            "decimal": "A CSV's decimal mark",
        },
    ),
    Placement: (
        "Placing the run (by default from the file, then git and CI)",
        {
            "suite": "The suite",
            "environment": "The class of hardware, such as h100; never a host name",
            "branch": "The branch",
            "commit": "The commit that was measured",
            "parents": "Its parents, separated by commas",
            "commit_time": "Its commit time, such as 2026-12-01T10:00:00Z",
            "base": "The commit to compare with; this makes the run a candidate",
        },
    ),
    Reports: (
        "Reports",
        {
            "markdown": "Write a summary in Markdown to this file, or with - to stdout",
            "junit": "Write JUnit XML to this file, or with - to stdout",
        },
    ),
}


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show each parameter whose type is in GROUPS as one flag per field."""
    declared = inspect.signature(command).parameters.values()
    groups = {each.name: each.annotation for each in declared if each.annotation in GROUPS}
    flags = [each.replace(kind=each.KEYWORD_ONLY) for each in declared if each.name not in groups]
    for heading, fields in (GROUPS[group] for group in groups.values()):
        flags += [_flag(name, text, heading) for name, text in fields.items()]

    @functools.wraps(command)
    def grouped(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field: given.pop(field) for field in GROUPS[group][1]})
        command(**given)

    vars(grouped)["__signature__"] = inspect.Signature(flags)
    grouped.__annotations__ = {each.name: each.annotation for each in flags}
    return grouped


def _flag(name: str, text: str, heading: str) -> inspect.Parameter:
    told = f"{text}: {', '.join(CHOICES[name])}." if name in CHOICES else f"{text}."
    annotation = Annotated[str | None, typer.Option(help=told, rich_help_panel=heading)]
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=None, annotation=annotation)
