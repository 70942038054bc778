"""`perfdb check`: the gate of a pull request."""

from perfdb.cli.arguments import AsJson, Files, Slug, with_flag_groups
from perfdb.cli.upload import post_runs
from perfdb.cli.verdicts import Reports, report
from perfdb.client.api import Client
from perfdb.client.comparison import Comparison
from perfdb.client.placement import Placement
from perfdb.client.project import Project, Receipt
from perfdb.formats import ReadOptions, read_files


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
    raise report(judge_runs(project, post_runs(project, runs, placement)), reports, as_json)


def judge_runs(project: Project, receipt: Receipt) -> list[Comparison]:
    """One comparison for each suite: the server judges a commit's runs together."""
    compared: list[Comparison] = []
    for run in receipt.stored:
        if not any(run.id in comparison.head.runs for comparison in compared):
            compared.append(project.judge(run.id))
    return compared
