"""`perfdb ci` on a pull request: the gate, from measuring both sides here."""

import json
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import typer
from msgspec import to_builtins
from msgspec.structs import replace

from perfdb.cli.ab import JSON_FIELDS
from perfdb.cli.ci_comment import comment_on_pull_request
from perfdb.cli.explanations import ProfileFlags, print_explanation
from perfdb.cli.reports_and_exit_codes import Reports, exit_with, print_comparisons, write_reports
from perfdb.cli.terminal import pluralize, print_stderr, print_warnings
from perfdb.client import git
from perfdb.client.api import Refused, Unreachable
from perfdb.client.base_commit import NoBase, fetch_commit, named_base, usual_base
from perfdb.client.markdown import explanation_markdown
from perfdb.client.project import Project
from perfdb.client.run_placement import Checkout
from perfdb.measure import comparison as comparisons
from perfdb.measure.comparison import Comparison
from perfdb.measure.display import short_commit
from perfdb.measure.document import RunDocument
from perfdb.measure.experiments import ExperimentRow, Explanation
from perfdb.measure.side_by_side import ComparedCases, SideBySide
from workers import sysinfo
from workers.experiments.local import row_to_explain
from workers.experiments.pull_request import CloneSuite, Measured, compare_with_base
from workers.experiments.request import ComparisonRequest
from workers.experiments.verdicts import is_settled
from workers.running.selection import NothingSelected

UNCOMMITTED = "Uncommitted changes were measured."
NOT_POSTED = "the outcome was not posted, so the project's rules and acceptances do not apply"
PROGRESS_SECONDS = 5.0


def gate_change(
    checkout: Checkout,
    project: Project | None,
    suites: list[CloneSuite],
    place: RunDocument,
    head: str,
    base_name: str | None,
    request: ComparisonRequest,
    reports: Reports,
    profiling: ProfileFlags,
    comment: bool | None,
    as_json: bool,
) -> typer.Exit:
    """`place` has the commit, branch and pull request to post under. `head` is what to measure."""
    place.started_at = datetime.now(UTC)
    uncommitted = head != git.resolve(checkout.repo, "HEAD")
    try:
        base = _find_base(checkout, place.branch, base_name, uncommitted)
    except NoBase as error:
        outcome = SideBySide(None, head, problem=f"there is no base: {error}")
        measured = {suite.name: Measured(outcome, None) for suite in suites}
    else:
        what = "the working tree, with its uncommitted changes," if uncommitted else "HEAD"
        print_stderr(f"Measuring {what} against {short_commit(base)}")
        measured = _measure(suites, base, head, request)
    label, explanation = _explain_worst(suites, measured, profiling)
    compared = {}
    for name, each in measured.items():
        each.outcome.notes += [UNCOMMITTED] * uncommitted
        cases = ComparedCases.of(name, place.environment or "default", each.outcome.rows)
        posted = project and _post(project, replace(place, suite=name), each.outcome)
        compared[name] = posted or cases.comparison(each.outcome)
    judged = list(compared.values())
    on_stdout = write_reports(judged, reports, explanation_markdown(label, explanation))
    profiling.write_flame_graph(explanation.profile)
    if comment or (comment is None and not project):
        comment_on_pull_request(place, judged, asked=bool(comment))
    if as_json:
        rows = [
            row
            for name, each in measured.items()
            for row in _json_rows(name, each.outcome.rows, compared[name])
        ]
        print(json.dumps(comparisons.as_json(judged) | {"rows": rows} | to_builtins(explanation)))
    elif not on_stdout:
        print_comparisons(judged)
        print_explanation(label, explanation)
    return exit_with(judged)


def _find_base(checkout: Checkout, branch: str | None, name: str | None, uncommitted: bool) -> str:
    repo, head = checkout.repo, git.describe_commit(checkout.repo, "HEAD")
    if name:
        return named_base(repo, head, name)
    base = usual_base(repo, head, checkout.job, branch, checkout.is_tracked)
    if base != head.id or uncommitted:
        return base
    if not head.parents:
        raise NoBase("HEAD is the first commit")
    return fetch_commit(repo, head.parents[0])


def _measure(
    suites: list[CloneSuite], base: str, head: str, request: ComparisonRequest
) -> dict[str, Measured]:
    """A suite that settles early leaves its time to those after it."""
    measured, left, unmatched = {}, request.budget, []
    for index, suite in enumerate(suites):
        began = time.monotonic()
        own = replace(request, budget=left / (len(suites) - index), on_round=_progress(suite.name))
        try:
            measured[suite.name] = compare_with_base(suite, base, head, own, print_stderr)
        except NothingSelected as error:
            unmatched.append(error)
        left = max(0.0, left - (time.monotonic() - began))
    if not measured:
        raise unmatched[0]
    return measured


def _explain_worst(
    suites: list[CloneSuite], measured: dict[str, Measured], profiling: ProfileFlags
) -> tuple[str, Explanation]:
    """The worst row of all suites: its label, and its explanation, which joins its outcome."""
    worst = row_to_explain([row for each in measured.values() for row in each.outcome.rows])
    for suite in suites:
        each = measured.get(suite.name)
        if worst and each and each.old and worst in each.outcome.rows:
            found = profiling.explain(suite.revisions, each.old, each.outcome.new, worst)
            each.outcome.ops, each.outcome.profile = found.ops, found.profile
            return worst.label, found
    return "", Explanation()


def _progress(suite: str) -> Callable[[int, list[ExperimentRow]], None]:
    began = shown = time.monotonic()

    def show(rounds: int, rows: list[ExperimentRow]) -> None:
        nonlocal shown
        rows = [row for row in rows if row.rounds]
        settled, worse = sum(map(is_settled, rows)), sum(row.verdict == "worse" for row in rows)
        if rounds == 1 or settled == len(rows) or time.monotonic() > shown + PROGRESS_SECONDS:
            shown = time.monotonic()
            state = f"{settled:,} of {pluralize(len(rows), 'row')} settled, {worse:,} worse"
            print_stderr(f"{suite}: round {rounds}, {shown - began:.0f} s: {state}")

    return show


def _post(project: Project, run: RunDocument, outcome: SideBySide) -> Comparison | None:
    """The verdict reached here stands if the server cannot give one."""
    run.entries, run.candidate, run.system = outcome.entries(), True, sysinfo.collect()
    run.base, run.base_ancestors = outcome.old, []
    # Those are the versions beside perfdb, and the suite may have its own.
    run.system.pop("software", None)
    try:
        return project.post_side_by_side(run, outcome)
    except (Refused, Unreachable) as error:
        print_warnings([f"{NOT_POSTED}: {error}"])
        return None


def _json_rows(suite: str, rows: list[ExperimentRow], judged: Comparison) -> list[dict[str, Any]]:
    """The rows of `perfdb ab`, with the verdicts that the project's rules leave them."""
    final = {(row.name, *sorted(row.params.items()), row.metric): row for row in judged.rows}
    listed = []
    for row in rows:
        fields = {name: getattr(row, name) for name in JSON_FIELDS}
        ruled = final.get((row.name, *sorted(row.params.items()), row.metric))
        if ruled and ruled.verdict == "same":
            fields["verdict"] = "same"
        listed.append(fields | {"suite": suite, "accepted": bool(ruled and ruled.accepted)})
    return listed
