"""`perfdb bench`: run suites on this machine, with no server."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from rich import progress
from rich.console import Console
from rich.table import Column

from perfdb.cli.suite_flags import Cases, Device, DeviceFlag, Params, Size, SizeFlag, to_selection
from perfdb.measure.codec import dump_json
from perfdb.measure.document import RunDocument
from perfdb.measure.errors import InvalidInput, PerfdbError
from perfdb.measure.job_specs import BUILT_IN_SUITES
from workers.processes.log import printable
from workers.processes.supervisor import Supervisor
from workers.running import terminal_report
from workers.running.harness_process import HarnessProcess
from workers.running.module_suites import Progress, select
from workers.running.selection import NothingSelected, Selection
from workers.running.traces import join_traces
from workers.subjects.prepare import find_local, local_suites
from workers.subjects.repository import build
from workers.subjects.target import RunOptions, Target
from workers.suite_job import SuiteResult, run_suite

# A file or pipe has no width, and a row that is not wrapped can be searched.
UNWRAPPED = 200


def bench(
    suites: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SUITE...",
            help=f"{', '.join(BUILT_IN_SUITES)}, a suite of ./perfdb.toml, or a Python file or "
            "module of cases. By default those of ./perfdb.toml, or else the built-in ones.",
        ),
    ] = None,
    size: SizeFlag = Size.smoke,
    device: DeviceFlag = Device.cpu,
    output: Annotated[
        Path | None, typer.Option(help="Write the run document, or a list of them, to this file.")
    ] = None,
    list_cases: Annotated[bool, typer.Option("--list", help="List cases, and run none.")] = False,
    cases: Cases = None,
    tag: Annotated[list[str] | None, typer.Option(help="Only cases with this tag.")] = None,
    params: Params = None,
    profile: Annotated[bool, typer.Option("--profile", help="Add a table of torch ops.")] = False,
    trace: Annotated[
        Path | None, typer.Option(help="Profile, and write a Chrome trace (.json or .json.gz).")
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="Time limit of each suite.")
    ] = None,
) -> None:
    """Run benchmark suites here. Exits with 1 if a case failed."""
    folder = Path.cwd()
    names = suites or list(local_suites(folder)) or BUILT_IN_SUITES
    targets = [find_local(name, folder) for name in dict.fromkeys(names)]
    options = RunOptions(size.value, device.value)
    selection = to_selection(cases, params, tag)
    for path in filter(None, (output, trace)):
        _check_writable(path)
    console = Console()
    if not console.is_terminal and "COLUMNS" not in os.environ:
        console.width = UNWRAPPED
    outcomes: list[SuiteResult] = []
    unmatched: list[PerfdbError] = []
    broken: list[PerfdbError] = []
    for target in targets:
        try:
            with Supervisor(timeout=timeout or math.inf) as supervisor:
                if list_cases:
                    _list(target, options, supervisor, selection, console)
                    continue
                with _progress_bar(target.suite) as advance:
                    build(target, options, supervisor)
                    profiled = profile or trace is not None
                    outcome = run_suite(target, options, supervisor, selection, profiled, advance)
        except PerfdbError as error:
            (unmatched if isinstance(error, NothingSelected) else broken).append(error)
            continue
        outcomes.append(outcome)
        # After each suite, so that an interruption keeps those that have finished.
        _save(outcomes, len(targets) > 1, output, trace)
        for part in terminal_report.results(outcome.documents[0]):
            console.print(part, soft_wrap=not hasattr(part, "columns"))
    # A filter need not match in every suite.
    errors = unmatched if len(unmatched) == len(targets) else broken
    if errors:
        raise PerfdbError("\n".join(map(str, errors)))
    if any(entry.error is not None for run in _documents(outcomes) for entry in run.entries):
        raise typer.Exit(1)


def _list(
    target: Target,
    options: RunOptions,
    supervisor: Supervisor,
    selection: Selection,
    console: Console,
) -> None:
    if target.config.command:
        typer.echo(printable(f"{target.suite}  a command, whose cases are known once it has run"))
        return
    build(target, options, supervisor)
    with HarnessProcess(target, options, supervisor) as child:
        chosen = select(target, child.variants, selection)
        for line in terminal_report.case_list(target.suite, chosen):
            console.print(line, soft_wrap=True)


@contextlib.contextmanager
def _progress_bar(suite: str) -> Iterator[Progress]:
    console = Console(stderr=True)
    current = Column(ratio=1, no_wrap=True, overflow="ellipsis")
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(24),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[label]}", markup=False, table_column=current),
        console=console,
        expand=True,
        transient=True,
        disable=not console.is_terminal,
        # Drawn between cases alone, so that it takes no core from a measurement.
        auto_refresh=False,
    ) as bar:
        task = bar.add_task(printable(suite), total=None, label="starting")
        if not console.is_terminal:
            typer.echo(printable(f"Running {suite}"), err=True)

        def advance(done: int, total: int, label: str) -> None:
            bar.update(task, completed=done, total=total, label=printable(label), refresh=True)

        yield advance


def _check_writable(path: Path) -> None:
    """Find out now, and not after an hour of measuring."""
    if not path.parent.is_dir():
        raise InvalidInput(f"cannot write {path}: there is no folder {path.parent}")
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InvalidInput(f"cannot write {path}: it is a folder, or is read-only")


def _documents(outcomes: list[SuiteResult]) -> list[RunDocument]:
    return [document for outcome in outcomes for document in outcome.documents]


def _save(
    outcomes: list[SuiteResult], as_list: bool, output: Path | None, trace: Path | None
) -> None:
    documents = _documents(outcomes)
    traces = [outcome.trace for outcome in outcomes if outcome.trace]
    try:
        if output:
            output.write_bytes(dump_json(documents if as_list else documents[0]) + b"\n")
        if trace:
            trace.write_bytes(join_traces(traces, gzipped=trace.suffix == ".gz"))
    except OSError as error:
        raise PerfdbError(f"cannot write the results: {error}") from None
