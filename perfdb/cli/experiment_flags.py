"""The flags that `perfdb ab`, `bisect` and `ci` share."""

from dataclasses import dataclass
from typing import Annotated

import typer

from perfdb.cli.suite_flags import Cases, Device, DeviceFlag, Params, Size, SizeFlag, to_selection
from workers.experiments.request import ComparisonRequest
from workers.experiments.revisions import Revisions
from workers.processes.supervisor import Supervisor
from workers.subjects.repository import Repository
from workers.subjects.target import RunOptions


@dataclass(frozen=True)
class ExperimentFlags:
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
    def options(self) -> RunOptions:
        return RunOptions(self.size.value, self.device.value)

    def request(self) -> ComparisonRequest:
        selection = to_selection(self.cases, self.params)
        return ComparisonRequest((), selection, self.metrics or (), self.budget)

    def suites_at(
        self, repository: Repository, commit: str, supervisor: Supervisor
    ) -> dict[str, Revisions]:
        return {
            name: Revisions.of_repository(repository, name, self.options, supervisor)
            for name in self.suites or repository.suites(commit)
        }
