"""The flags and the output that `perfdb ab` and `perfdb bisect` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import typer

from perfdb.cli.measuring import Cases, Device, DeviceFlag, Params, Size, SizeFlag, to_selection
from perfdb.cli.terminal import plain, print_table
from perfdb.measure.display import format_value
from perfdb.measure.experiments import OpChange
from workers.experiments.questions import Question
from workers.experiments.revisions import Revisions
from workers.processes.supervisor import Supervisor
from workers.subjects.repository import Repository
from workers.subjects.target import Placement


@dataclass(frozen=True)
class Scope:
    """What to compare, where, and for how long."""

    suites: Annotated[list[str] | None, typer.Option("--suite", help="Only this suite.")] = None
    cases: Cases = None
    params: Params = None
    metrics: Annotated[list[str] | None, typer.Option("--metric", help="Only this metric.")] = None
    size: SizeFlag = Size.smoke
    device: DeviceFlag = Device.cpu
    budget: Annotated[
        float,
        typer.Option(
            min=0, metavar="SECONDS", help="Measuring time for each comparison of a suite."
        ),
    ] = 60.0

    @property
    def placement(self) -> Placement:
        return Placement(self.size.value, self.device.value)

    def question(self) -> Question:
        return Question((), to_selection(self.cases, self.params), self.metrics or (), self.budget)

    def suites_at(
        self, repository: Repository, commit: str, supervisor: Supervisor
    ) -> dict[str, Revisions]:
        return {
            name: Revisions.of_repository(repository, name, self.placement, supervisor)
            for name in self.suites or repository.suites(commit)
        }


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
