"""The flags that the commands which run suites share."""

from enum import StrEnum
from typing import Annotated

import typer

from perfdb.measure.errors import InvalidInput
from workers.running.selection import Selection


class Size(StrEnum):
    smoke = "smoke"
    nightly = "nightly"


class Device(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


SizeFlag = Annotated[Size, typer.Option(case_sensitive=False, help="Of the workloads.")]
DeviceFlag = Annotated[Device, typer.Option(case_sensitive=False, help="Where to run.")]
Cases = Annotated[
    list[str] | None, typer.Option("--case", metavar="GLOB", help="Only cases with such a name.")
]
Params = Annotated[
    list[str] | None,
    typer.Option("--param", metavar="NAME=VALUE", help="Only cases with this param."),
]


def to_selection(cases: Cases, params: Params, tags: list[str] | None = None) -> Selection:
    wanted: dict[str, list[str]] = {}
    for pair in params or ():
        name, equals, value = pair.partition("=")
        if not equals:
            raise InvalidInput(f"write {pair!r} as NAME=VALUE", "--param")
        wanted.setdefault(name.strip(), []).append(value.strip())
    return Selection(cases or (), tags or (), wanted)
