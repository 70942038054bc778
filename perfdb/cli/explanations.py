"""Where a slowdown's time went, as `perfdb ci`, `ab` and `bisect` print and write it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from perfdb.charts.flame_graph import flame_graph_file
from perfdb.cli.reports_and_exit_codes import write_file
from perfdb.cli.terminal import one_line, print_stderr, print_table, print_warnings
from perfdb.measure.errors import PerfdbError
from perfdb.measure.experiments import ExperimentRow, Explanation
from perfdb.measure.profiles import ProfileDiff
from workers.experiments.revisions import Revisions


@dataclass(frozen=True)
class ProfileFlags:
    profile_budget: Annotated[
        float,
        typer.Option(
            min=0, metavar="SECONDS", help="Extra time to profile the worst slowdown; 0 for none."
        ),
    ] = 20.0
    flame_graph: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write its flame graph, as SVG.")
    ] = None

    def explain(self, revisions: Revisions, old: str, new: str, row: ExperimentRow) -> Explanation:
        if not self.profile_budget:
            return Explanation()
        print_stderr(one_line(f"Profiling {row.label}"))
        return revisions.explain(old, new, row, self.profile_budget, print_stderr)

    def write_flame_graph(self, profile: ProfileDiff | None) -> None:
        """A file that cannot be written does not change how the command exits."""
        if self.flame_graph and profile and profile.frames:
            try:
                write_file(str(self.flame_graph.absolute()), flame_graph_file(profile))
            except PerfdbError as error:
                print_warnings([str(error)])
        elif self.flame_graph:
            print_stderr(one_line(f"Nothing was profiled, so {self.flame_graph} is not written"))


def print_explanation(label: str, explanation: Explanation) -> None:
    if profile := explanation.profile:
        print(f"\nWhere the time went in {one_line(label)}")
        print(one_line(profile.note or profile.basis))
        for columns, listed in (
            ({"function": "function", "source": "file"}, profile.function_cells),
            ({"source": "line", "code": "code"}, profile.line_cells),
        ):
            columns |= {"time": "own time", "growth": "growth"}
            if listed:
                print()
                rows = [[cells[key] for key in columns] for cells in listed]
                print_table(list(columns.values()), rows, {"own time", "growth"})
    if explanation.ops:
        print(f"\nOps that gained time or calls in {one_line(label)}")
        rows = [list(each.cells().values()) for each in explanation.ops]
        print_table(["op", "calls", "self time", "source"], rows, {"calls", "self time"})
