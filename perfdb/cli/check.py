"""`perfdb check`: the gate of a pull request."""

from perfdb.cli.common_flags import AsJson, Files, Slug, with_flag_groups
from perfdb.cli.gate_report import Reports, report
from perfdb.cli.upload import post_runs
from perfdb.client.api import Client
from perfdb.client.placement import Placement
from perfdb.client.project import Project, UploadResult
from perfdb.formats import ReadOptions, read_files
from perfdb.measure.comparison import Comparison
from perfdb.measure.document import RunDocument


@with_flag_groups
def check(
    files: Files,
    slug: Slug,
    placement: Placement,
    reading: ReadOptions,
    reports: Reports,
    as_json: AsJson = False,
) -> None:
    """Judge result files, as a candidate. Exits 0 pass, 1 regression, 2 error, 3 inconclusive."""
    runs = read_files(files, reading)
    mark_as_check(runs)
    project = Project(Client.from_environment(), slug)
    result = post_runs(project, runs, placement)
    raise report(judge_runs(project, result), reports, as_json)


def mark_as_check(runs: list[RunDocument]) -> None:
    """A check joins no history, whichever branch it is on."""
    for run in runs:
        run.candidate = True


def judge_runs(project: Project, result: UploadResult) -> list[Comparison]:
    """One comparison for each suite: the server judges a commit's runs together."""
    compared: list[Comparison] = []
    for run in result.stored:
        if not any(run.id in comparison.head.runs for comparison in compared):
            compared.append(project.judge(run.id))
    return compared
