"""`perfdb upload`: post result files, with what git and the CI system know about them."""

import os
from pathlib import Path

import msgspec

from perfdb.cli.arguments import AsJson, Files, Slug, with_flag_groups
from perfdb.cli.terminal import counted, plain, print_warnings
from perfdb.client.api import Client
from perfdb.client.ci import detect_job
from perfdb.client.placement import Checkout, Placement
from perfdb.client.project import Project, Receipt, join_parts
from perfdb.formats import ReadOptions, read_files
from perfdb.measure.document import RunDocument

MAX_LINKS = 10


@with_flag_groups
def upload(
    files: Files, slug: Slug, placement: Placement, reading: ReadOptions, as_json: AsJson = False
) -> None:
    """Post result files to PERFDB_URL with PERFDB_TOKEN. It is safe to repeat."""
    runs = read_files(files, reading)
    receipt = post_runs(Project(Client.from_environment(), slug), runs, placement)
    if as_json:
        print(msgspec.json.encode(receipt).decode())
    else:
        print_receipt(receipt)


def post_runs(
    project: Project, runs: list[RunDocument], placement: Placement, measured_here: bool = False
) -> Receipt:
    checkout = Checkout(Path.cwd(), detect_job(os.environ), project.tracks, measured_here)
    checkout.place(runs, placement)
    receipt = project.post(join_parts(runs))
    print_warnings([*checkout.warnings, *receipt.warnings])
    return receipt


def print_receipt(receipt: Receipt) -> None:
    stored = receipt.stored
    failures = f" and {counted(receipt.failures, 'failure')}" if receipt.failures else ""
    print(
        f"Stored {counted(receipt.results, 'result')}{failures} in {counted(len(stored), 'run')}."
    )
    for run in stored[:MAX_LINKS]:
        print(plain(f"{run.kind}: {run.url}"))
