"""`perfdb serve`: one process of a deployment."""

from enum import StrEnum
from typing import Annotated

import typer


class Part(StrEnum):
    WEB = "web"
    ANALYSIS = "analysis"
    BEAT = "beat"


def serve(
    part: Part,
    bind: Annotated[str, typer.Option(help="The web server's address.")] = "127.0.0.1:8000",
    processes: Annotated[int, typer.Option(min=1, help="How many web processes.")] = 2,
) -> None:
    """Run one part of the service: the web server, the analysis worker or beat."""
    from perfdb.server import processes as start

    if part is Part.WEB:
        start.web(bind, processes)
    elif part is Part.ANALYSIS:
        start.analysis()
    else:
        start.beat()
