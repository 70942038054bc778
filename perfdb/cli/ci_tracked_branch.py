"""`perfdb ci` on a tracked branch: upload a run, and prove an open alert with the time left."""

import contextlib
import json
import time
from pathlib import Path

import typer
from msgspec.structs import replace

from perfdb.cli.reports_and_exit_codes import Reports, write_file
from perfdb.cli.terminal import one_line, print_stderr, print_warnings
from perfdb.cli.upload import print_upload_result
from perfdb.client import git
from perfdb.client.api import Refused, Unreachable
from perfdb.client.base_commit import deepen_until, has_all_between
from perfdb.client.project import Project
from perfdb.measure.display import short_commit
from perfdb.measure.document import RunDocument
from perfdb.measure.experiments import BisectionStep, ClaimedExperiment, ExperimentSpec, Finding
from workers.experiments.experiment_job import ExperimentRefused, bisect, reporting_problems
from workers.experiments.pull_request import CloneSuite
from workers.experiments.request import ComparisonRequest
from workers.subjects.ancestry import Ancestry
from workers.suite_job import run_suite

MAX_ANALYSIS_SECONDS = 60.0
# A bisection of a few dozen commits makes about this many comparisons.
COMPARISONS = 6


def upload_and_prove(
    project: Project,
    suites: list[CloneSuite],
    place: RunDocument,
    request: ComparisonRequest,
    reports: Reports,
    as_json: bool,
) -> typer.Exit:
    head, runs = git.describe_commit(suites[0].clone.top, "HEAD").id, []
    for suite in suites:
        print_stderr(f"{suite.name}: measuring {short_commit(head)} on {place.branch}")
        with suite.clone.checkout(head, suite.name, suite.options, config=suite.config) as target:
            (run,) = run_suite(target, suite.options, suite.supervisor, request.selection).documents
        if suite.config.command:
            # Those are the versions beside perfdb, and the command may have its own.
            run.system.pop("software", None)
        measured = {name: getattr(run, name) for name in ("suite", "started_at", "system", "log")}
        runs.append(replace(place, entries=run.entries, **measured))
    result = project.post(runs, hold_alerts=request.budget > 0)
    print_warnings(result.warnings)
    if as_json:
        print(json.dumps({"verdict": "pass", "rows": [], "runs": [r.id for r in result.stored]}))
    else:
        print_upload_result(result)
    write_file(reports.markdown, "## Performance\n\nThe results joined the branch's history.\n")
    write_file(reports.junit, '<testsuites name="perfdb" tests="0"/>\n')
    deadline = time.monotonic() + request.budget
    try:
        for suite, stored in zip(suites, result.stored, strict=True):
            if time.monotonic() < deadline:
                _wait_for_analysis(project, stored.id)
            seconds = deadline - time.monotonic()
            if seconds > 0 and (claimed := project.claim_experiment(stored.id, seconds)):
                _prove(project, suite, claimed, head)
    except (Refused, Unreachable) as error:
        print_warnings([f"the run is stored, but no alert was proven: {error}"])
    return typer.Exit()


def _wait_for_analysis(project: Project, run_id: int) -> None:
    """This very run may open the alert."""
    deadline = time.monotonic() + MAX_ANALYSIS_SECONDS
    while not project.is_analyzed(run_id) and time.monotonic() < deadline:
        time.sleep(0.5)


def _prove(project: Project, suite: CloneSuite, claimed: ClaimedExperiment, head: str) -> None:
    spec, steps, finding = claimed.spec, list(claimed.steps), Finding()
    print_stderr(f"{suite.name}: proving the alert on {spec.target_series[0].name}")
    spec.budget = spec.timeout / COMPARISONS

    def record(step: BisectionStep) -> None:
        steps.append(step)
        result = step.row.change if step.row else "does not build or run"
        print_stderr(f"{short_commit(step.new)} against {short_commit(step.old)}: {result}")

    with reporting_problems(finding, suite.supervisor), suite.supervisor.limited_to(spec.timeout):
        _check_on_branch(suite.clone.top, spec, head)
        bisect(spec, suite.revisions, Ancestry(suite.clone), finding, claimed.steps, record)
    project.post_finding(claimed.id, finding, steps)
    found = finding.bisection
    commits = " ".join(short_commit(commit.id) for commit in found.commits) if found else ""
    print_stderr(
        one_line(f"{found.outcome}: {commits} ({found.reason})" if found else finding.problem)
    )


def _check_on_branch(repo: Path, spec: ExperimentSpec, head: str) -> None:
    """The ids come from uploads, and only what this branch holds may be built with its secrets."""
    for commit in (spec.old, spec.new):

        def is_complete(commit: str = commit) -> bool:
            return bool(git.resolve(repo, commit)) and has_all_between(repo, commit, head)

        with contextlib.suppress(git.GitError):
            deepen_until(repo, is_complete)
        if git.merge_base(repo, commit, head) != commit:
            raise ExperimentRefused(f"commit {short_commit(commit)} is not on the job's branch")
