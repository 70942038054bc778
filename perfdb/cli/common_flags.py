"""The flags that several commands share, singly or as the fields of a record."""

import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from perfdb.client.run_placement import Placement
from perfdb.formats.options import CHOICES, ReadOptions

Files = Annotated[
    list[Path], typer.Argument(metavar="FILE", help="Result files, or folders of them.")
]
Slug = Annotated[
    str, typer.Option("--project", envvar="PERFDB_PROJECT", help="The project's slug.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


# Records from layers that know nothing of typer -> their heading, and each field's help.
HELP: dict[type, tuple[str, dict[str, str]]] = {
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
}


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show each parameter whose type is a dataclass as one flag per field."""
    flags: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for each in inspect.signature(command).parameters.values():
        if is_dataclass(each.annotation):
            groups[each.name] = each.annotation
            flags += _flags_of(groups[each.name])
        else:
            flags.append(each)

    @functools.wraps(command)
    def grouped(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    keywords = [each.replace(kind=each.KEYWORD_ONLY) for each in flags]
    vars(grouped)["__signature__"] = inspect.Signature(keywords)
    grouped.__annotations__ = {each.name: each.annotation for each in flags}
    return grouped


def _flags_of(group: type) -> Iterator[inspect.Parameter]:
    for name, flag in inspect.signature(group).parameters.items():
        if group not in HELP:
            yield flag
            continue
        heading, texts = HELP[group]
        choices = f": {', '.join(CHOICES[name])}" if name in CHOICES else ""
        option = typer.Option(help=f"{texts[name]}{choices}.", rich_help_panel=heading)
        yield flag.replace(annotation=Annotated[str | None, option])
