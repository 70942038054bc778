"""`perfdb sysinfo`: this host, as a run would record it."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from perfdb.measure.errors import PerfdbError
from workers.processes.supervisor import Supervisor
from workers.running.harness_process import HarnessProcess
from workers.subjects.prepare import built_in
from workers.subjects.target import RunOptions
from workers.sysinfo import collect


def sysinfo(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, as runs store it.")] = False,
) -> None:
    """Print this host's processor, memory, GPUs and software."""
    system = collect()
    if system["software"]["torch"]:
        try:
            with (
                Supervisor() as supervisor,
                HarnessProcess(built_in("cast"), RunOptions(), supervisor) as child,
            ):
                system |= child.facts()
        except PerfdbError as error:
            typer.echo(f"perfdb: torch's build is unknown: {error}", err=True)
    print(json.dumps(system, indent=2) if as_json else "\n".join(_lines(system, "")))


def _lines(record: dict[str, Any], indent: str) -> Iterator[str]:
    for key, value in record.items():
        if value and isinstance(value, list) and isinstance(value[0], dict):
            value = dict(enumerate(value))
        if value and isinstance(value, dict):
            yield f"{indent}{key}:"
            yield from _lines(value, indent + "  ")
        elif isinstance(value, list | dict):
            yield f"{indent}{key}: {', '.join(value) or 'none'}"
        else:
            yield f"{indent}{key}: {'unknown' if value is None else value}"
