"""`perfdb import`: load a whole history, without emailing anyone."""

from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from perfdb.cli.common_flags import Files, with_flag_groups
from perfdb.cli.terminal import one_line, pluralize, print_table, print_warnings, warn
from perfdb.client.api import Client
from perfdb.client.project import Project, batches
from perfdb.client.run_placement import Placement, place_history
from perfdb.client.successive_environments import final_names, link_environments, run_time
from perfdb.formats import ReadOptions, read_files
from perfdb.measure.document import RunDocument
from perfdb.measure.errors import InvalidInput, PerfdbError
from perfdb.measure.measurements import flatten
from perfdb.measure.partial_runs import merge_partial_runs

Slug = Annotated[
    str | None, typer.Option("--project", envvar="PERFDB_PROJECT", help="The project's slug.")
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Show what would be stored. Needs no server.")
]
KeepApart = Annotated[
    bool,
    typer.Option(
        "--separate-environments", help="Do not join a machine's successive environments."
    ),
]
UNDATED = datetime.max.replace(tzinfo=UTC)


@with_flag_groups
def import_history(
    files: Files,
    placement: Placement,
    reading: ReadOptions,
    slug: Slug = None,
    dry_run: DryRun = False,
    keep_apart: KeepApart = False,
) -> None:
    """Load old results: an asv results folder, a data.js, a CSV. Run it again to resume.

    Inside a clone of the repository, commits also get their parents and full ids.
    """
    if not (slug or dry_run):
        raise InvalidInput("this option is required, except with --dry-run", "--project")
    project = None if dry_run else Project(Client.from_environment(), slug or "")
    runs = read_files(files, reading, warn)
    place_history(runs, placement, Path.cwd())
    runs = merge_partial_runs(runs)
    if not keep_apart:
        link_environments(runs)
    if all(map(run_time, runs)):
        # Oldest first, so that a history only grows at its end, and is merely renamed on the way.
        runs.sort(key=lambda run: run_time(run) or UNDATED)
    if project:
        _post(project, runs)
    else:
        _print_plan(runs)


def _post(project: Project, runs: list[RunDocument]) -> None:
    done, results, link = 0, 0, ""
    warnings: list[str] = []
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    parts = list(batches(runs))
    with Progress(*columns, console=Console(stderr=True)) as progress:
        bar = progress.add_task("Importing runs", total=len(runs))
        for batch in parts:
            try:
                result = project.post(batch, imported=True)
            except PerfdbError as error:
                resume = f"{done:,} of {len(runs):,} runs are stored; the same command resumes"
                raise PerfdbError(f"{error}. {resume}" if done else str(error)) from None
            done += len(batch)
            results += result.results
            link = result.stored[-1].url
            warnings += result.warnings
            progress.update(bar, completed=done)
    # The server judges what has ended by the runs of one request, so it gets each track's last
    # run once more. Those are stored already.
    last = {(run.suite, run.environment, run.branch): run for run in runs if run_time(run)}
    if len(parts) > 1 and len(last) > 1:
        project.post(list(last.values()), imported=True)
    print_warnings(warnings)
    counts = f"{pluralize(done, 'run')} with {pluralize(results, 'result')}"
    print(one_line(f"Imported {counts}: {link}"))


def _print_plan(runs: list[RunDocument]) -> None:
    final = final_names(runs)
    tracks: dict[tuple[str, str, str], list[RunDocument]] = defaultdict(list)
    for run in runs:
        environment = run.environment or "default"
        place = (run.suite or "default", final.get(environment, environment), run.branch or "")
        tracks[place].append(run)
    headers = ["Suite", "Environment", "Branch", "Runs", "Series", "Failures", "First", "Last"]
    rows = [[*place, *_summary(own)] for place, own in sorted(tracks.items())]
    print_table(headers, rows, {"Runs", "Series", "Failures"})
    for new, old in {run.environment: run.continues for run in runs if run.continues}.items():
        _, last = _dates([run for run in runs if run.environment == old])
        print(one_line(f"{old} ends on {last}, and continues as {new}."))
    print_warnings(note for run in runs for entry in run.entries for note in entry.warnings)
    print(f"Nothing was stored. Without --dry-run, this imports {pluralize(len(runs), 'run')}.")


def _summary(runs: list[RunDocument]) -> list[str]:
    series: set[object] = set()
    failures = 0
    for flat in map(flatten, runs):
        series |= {
            (m.name, m.metric, m.unit, m.version, *m.params.items()) for m in flat.measurements
        }
        failures += sum(not omission.skipped for omission in flat.omissions)
    return [f"{len(runs):,}", f"{len(series):,}", f"{failures:,}", *_dates(runs)]


def _dates(runs: list[RunDocument]) -> tuple[str, str]:
    days = sorted(f"{moment:%Y-%m-%d}" for moment in map(run_time, runs) if moment) or ["undated"]
    return days[0], days[-1]
