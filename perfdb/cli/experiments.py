"""The flags and the output that `perfdb ab` and `perfdb bisect` share."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from perfdb.cli.bench import Device, Size, parse_params
from perfdb.cli.terminal import plain, print_table
from perfdb.measure.display import format_value
from perfdb.measure.experiments import OpChange
from perfdb.queues.folder import data_folder
from workers.experiments.questions import Question
from workers.experiments.revisions import Revisions
from workers.processes.supervisor import Supervisor
from workers.running.selection import Selection
from workers.subjects.repository import Repository
from workers.subjects.target import Placement

BUDGET = 60.0

Suites = Annotated[list[str] | None, typer.Option("--suite", help="Only this suite.")]
Cases = Annotated[
    list[str] | None, typer.Option("--case", metavar="GLOB", help="Only cases with such a name.")
]
Params = Annotated[
    list[str] | None,
    typer.Option("--param", metavar="NAME=VALUE", help="Only cases with this param."),
]
Metrics = Annotated[list[str] | None, typer.Option("--metric", help="Only this metric.")]
SizeFlag = Annotated[Size, typer.Option("--size", case_sensitive=False, help="Of the workloads.")]
DeviceFlag = Annotated[Device, typer.Option("--device", case_sensitive=False, help="Where.")]
Budget = Annotated[
    float,
    typer.Option(min=0, metavar="SECONDS", help="Measuring time for each comparison of a suite."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def cache_folder() -> Path:
    return data_folder() / "cache"


def ask(cases: Cases, params: Params, metrics: Metrics, budget: float) -> Question:
    selection = Selection(cases or (), (), parse_params(params or []))
    return Question((), selection, metrics or (), budget)


def suites_at(
    repository: Repository, commit: str, names: Suites, placement: Placement, supervisor: Supervisor
) -> dict[str, Revisions]:
    return {
        name: Revisions.of_repository(repository, name, placement, supervisor)
        for name in names or repository.suites(commit)
    }


def tell(text: str) -> None:
    print("\n".join(map(plain, text.splitlines())), file=sys.stderr, flush=True)


def print_ops(label: str, ops: Sequence[OpChange]) -> None:
    if not ops:
        return
    print(f"\nOps that gained time or calls in {plain(label)}")
    rows = [
        (
            each.op,
            f"{each.old_count:.4g} → {each.new_count:.4g}",
            f"{format_value(each.old_time, 's')} → {format_value(each.new_time, 's')}",
            each.source or "",
        )
        for each in ops
    ]
    print_table(["op", "calls", "self time", "source"], rows, {"calls", "self time"})
