"""`perfdb upload`: post result files, with what git and the CI system know about them."""

import os
from pathlib import Path

import msgspec

from perfdb.cli.common_flags import AsJson, Files, Slug, with_flag_groups
from perfdb.cli.terminal import one_line, pluralize, print_warnings, warn
from perfdb.client.api import Client
from perfdb.client.ci_detection import detect_job
from perfdb.client.project import Project, UploadResult
from perfdb.client.run_placement import Checkout, Placement
from perfdb.formats import ReadOptions, read_files
from perfdb.measure.document import RunDocument
from perfdb.measure.partial_runs import merge_partial_runs

MAX_LINKS = 10


@with_flag_groups
def upload(
    files: Files, slug: Slug, placement: Placement, reading: ReadOptions, as_json: AsJson = False
) -> None:
    """Post result files to PERFDB_URL with PERFDB_TOKEN. It is safe to repeat."""
    runs = read_files(files, reading, warn)
    result = post_runs(Project(Client.from_environment(), slug), runs, placement)
    if as_json:
        print(msgspec.json.encode(result).decode())
    else:
        print_upload_result(result)


def post_runs(
    project: Project, runs: list[RunDocument], placement: Placement, measured_here: bool = False
) -> UploadResult:
    checkout = Checkout(Path.cwd(), detect_job(os.environ), project.tracks, measured_here)
    checkout.place(runs, placement)
    result = project.post(merge_partial_runs(runs))
    print_warnings([*checkout.warnings, *result.warnings])
    return result


def print_upload_result(result: UploadResult) -> None:
    stored = result.stored
    failures = f" and {pluralize(result.failures, 'failure')}" if result.failures else ""
    results = pluralize(result.results, "result")
    print(f"Stored {results}{failures} in {pluralize(len(stored), 'run')}.")
    for run in stored[:MAX_LINKS]:
        print(one_line(f"{run.kind}: {run.url}"))
