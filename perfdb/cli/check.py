"""`perfdb check`: the gate of a pull request."""

from perfdb.cli.arguments import AsJson, Files, Slug, with_flag_groups
from perfdb.cli.terminal import print_warnings
from perfdb.cli.upload import post_runs
from perfdb.cli.verdicts import Reports, report
from perfdb.client.api import Client
from perfdb.client.comparison import Comparison
from perfdb.client.placement import Placement
from perfdb.client.project import Project, Receipt
from perfdb.formats import ReadOptions, read_files
from perfdb.measure.document import RunDocument

UNPLACED = (
    "neither git nor the CI system names a branch here, so the run joined the default branch's "
    "history; for a pull request, pass --branch or --base"
)


@with_flag_groups
def check(
    files: Files,
    slug: Slug,
    placement: Placement,
    reading: ReadOptions,
    reports: Reports,
    as_json: AsJson = False,
) -> None:
    """Upload result files and judge them. Exits 0 pass, 1 regression, 2 error, 3 inconclusive."""
    runs = read_files(files, reading)
    project = Project(Client.from_environment(), slug)
    receipt = post_runs(project, runs, placement)
    raise report(judge_runs(project, runs, receipt), reports, as_json)


def judge_runs(project: Project, runs: list[RunDocument], receipt: Receipt) -> list[Comparison]:
    """One comparison for each suite: the server judges a commit's runs together."""
    if not all(map(_is_placed, runs)):
        print_warnings([UNPLACED])
    compared: list[Comparison] = []
    for run in receipt.stored:
        if not any(run.id in comparison.head.runs for comparison in compared):
            compared.append(project.judge(run.id))
    return compared


def _is_placed(run: RunDocument) -> bool:
    # A commit that git knows has a time, and git has placed it even on a detached head.
    return bool(run.branch or run.base or run.pull_request or (run.commit and run.commit.time))
