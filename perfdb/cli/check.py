"""`perfdb check`: the gate of a pull request."""

import time
from dataclasses import dataclass
from typing import Annotated

import typer

from perfdb.cli.common_flags import AsJson, Files, Slug, with_flag_groups
from perfdb.cli.reports_and_exit_codes import Reports, report
from perfdb.cli.terminal import one_line, print_stderr, print_warnings
from perfdb.cli.upload import post_runs
from perfdb.client.api import Client
from perfdb.client.project import Project, UploadResult
from perfdb.client.run_placement import Placement
from perfdb.formats import ReadOptions, read_files
from perfdb.measure.comparison import Comparison
from perfdb.measure.document import RunDocument

MIN_PAUSE, MAX_PAUSE, PROGRESS_SECONDS = 0.5, 5.0, 30.0
NOT_WAITED = "A worker's experiment may still change this verdict; --wait waits for it."
TIMED_OUT = "the experiment did not end within {seconds:g} s, so the verdict is unproven"
STILL_PROVING = "This verdict is unproven: its experiment had not ended after {seconds:g} s."


@dataclass(frozen=True)
class Waiting:
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for a worker's experiment, if one is started.")
    ] = False
    timeout: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="The longest that --wait waits.")
    ] = 1800.0


@with_flag_groups
def check(
    files: Files,
    slug: Slug,
    placement: Placement,
    reading: ReadOptions,
    reports: Reports,
    waiting: Waiting,
    as_json: AsJson = False,
) -> None:
    """Judge result files, as a candidate. Exits 0 pass, 1 regression, 2 error, 3 inconclusive."""
    runs = read_files(files, reading)
    mark_as_check(runs)
    project = Project(Client.from_environment(), slug)
    result = post_runs(project, runs, placement)
    raise report(judge_runs(project, result, waiting), reports, as_json)


def mark_as_check(runs: list[RunDocument]) -> None:
    """A check joins no history, whichever branch it is on."""
    for run in runs:
        run.candidate = True


def judge_runs(project: Project, result: UploadResult, waiting: Waiting) -> list[Comparison]:
    """One comparison for each suite: the server judges a commit's runs together."""
    compared: list[Comparison] = []
    for run in result.stored:
        if not any(run.id in comparison.head.runs for comparison in compared):
            compared.append(project.judge(run.id))
    if waiting.wait:
        return _wait_for_proof(project, compared, waiting.timeout)
    for comparison in compared:
        comparison.notes += [NOT_WAITED] * comparison.proving
    return compared


def _wait_for_proof(project: Project, compared: list[Comparison], limit: float) -> list[Comparison]:
    began, pause, next_report = time.monotonic(), MIN_PAUSE, 0.0
    while proving := [each for each in compared if each.proving]:
        waited = time.monotonic() - began
        if waited >= limit:
            print_warnings([TIMED_OUT.format(seconds=limit)])
            for comparison in proving:
                comparison.notes.append(STILL_PROVING.format(seconds=limit))
            break
        if waited >= next_report:
            suites = one_line(", ".join(each.suites for each in proving))
            print_stderr(f"Waiting for a worker's experiment on {suites}: {waited:.0f} s")
            next_report = waited + PROGRESS_SECONDS
        time.sleep(min(pause, limit - waited))
        pause = min(2 * pause, MAX_PAUSE)
        compared = [project.judge(c.head.runs[0]) if c.proving else c for c in compared]
    return compared
