"""`perfdb import`: load a whole history, without emailing anyone."""

from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from perfdb.cli.common_flags import Files, Slug, with_flag_groups
from perfdb.cli.terminal import one_line, pluralize, print_warnings
from perfdb.client.api import Client
from perfdb.client.project import Project, batches, merge_partial_runs
from perfdb.client.run_placement import Placement, place_history
from perfdb.formats import ReadOptions, read_files
from perfdb.measure.errors import PerfdbError


@with_flag_groups
def import_history(files: Files, slug: Slug, placement: Placement, reading: ReadOptions) -> None:
    """Load old results: an asv results folder, a data.js, a CSV. Run it again to resume.

    Inside a clone of the repository, commits also get their parents and full ids.
    """
    project = Project(Client.from_environment(), slug)
    runs = read_files(files, reading)
    place_history(runs, placement, Path.cwd())
    runs = merge_partial_runs(runs)
    done, results, link = 0, 0, ""
    warnings: list[str] = []
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True)) as progress:
        bar = progress.add_task("Importing runs", total=len(runs))
        for batch in batches(runs):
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
    print_warnings(warnings)
    counts = f"{pluralize(done, 'run')} with {pluralize(results, 'result')}"
    print(one_line(f"Imported {counts}: {link}"))
