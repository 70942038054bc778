"""`perfdb bisect`: find the commit behind a regression, with no server."""

import json
from typing import Annotated

import typer
from msgspec.structs import replace

from perfdb.cli.common_flags import AsJson, with_flag_groups
from perfdb.cli.experiment_flags import ExperimentFlags
from perfdb.cli.explanations import ProfileFlags, print_explanation
from perfdb.cli.terminal import one_line, pluralize, print_stderr
from perfdb.config.data_folder import cache_folder
from perfdb.measure.display import short_commit
from perfdb.measure.experiments import (
    FAILS,
    Bisection,
    BisectionStep,
    ExperimentRow,
    Explanation,
    TargetSeries,
)
from workers.experiments.bisection import Bisector, fork_point
from workers.experiments.local import compare_suites, open_repository, worst_is_known, worst_row
from workers.processes.supervisor import Supervisor
from workers.subjects.ancestry import Ancestry


@with_flag_groups
def bisect(
    repo: Annotated[str, typer.Argument(help="A folder or URL, with a perfdb.toml.")],
    good: Annotated[str, typer.Argument(help="A commit from before the regression.")],
    bad: Annotated[str, typer.Argument(help="A commit that has it.")],
    flags: ExperimentFlags,
    profiling: ProfileFlags,
    as_json: AsJson = False,
) -> None:
    """Compare two commits, and follow the worst regression between them to its commit."""
    request = replace(flags.request(), stop_early=worst_is_known)
    with Supervisor() as supervisor:
        repository, (good, bad) = open_repository(repo, [good, bad], cache_folder(), supervisor)
        ancestry = Ancestry(repository)
        good = fork_point(ancestry, good, bad)
        chosen = flags.suites_at(repository, bad, supervisor)
        compared = dict(compare_suites(chosen, good, bad, request, print_stderr))
        rows = [row for comparison in compared.values() for row in comparison.rows]
        worst = worst_row(rows) if good != bad else None
        if worst is None:
            _report(Bisection("not_reproduced", [], _why_not(rows)), as_json)
            profiling.write_flame_graph(None)
            return
        revisions = chosen[next(name for name, each in compared.items() if worst in each.rows)]
        print_stderr(f"Following {worst.label}: {worst.change}")
        series = TargetSeries(worst.name, worst.params, worst.metric)
        steps = [BisectionStep(good, bad, "prove", worst)]
        bisector = Bisector(revisions, ancestry, series, flags.budget, steps, _print_step)
        found = bisector.run(good, bad)
        _report(found, as_json)
        explanation, is_wanted = Explanation(), profiling.flame_graph or not as_json
        if found.outcome == "commit" and found.row and worst.metric != FAILS and is_wanted:
            (culprit,) = found.commits
            explanation = profiling.explain(revisions, culprit.parents[0], culprit.id, found.row)
        if not as_json:
            print_explanation(worst.label, explanation)
        profiling.write_flame_graph(explanation.profile)


def _why_not(rows: list[ExperimentRow]) -> str:
    undecided = sum(row.verdict == "inconclusive" for row in rows)
    doubt = f", and {undecided} inconclusive; a larger --budget may settle them" * bool(undecided)
    return f"of {pluralize(len(rows), 'row')}, none is worse{doubt}"


def _print_step(step: BisectionStep) -> None:
    result = step.row.change if step.row else "does not build or run"
    print_stderr(f"{short_commit(step.new)} against {short_commit(step.old)}: {result}")


def _report(found: Bisection, as_json: bool) -> None:
    if as_json:
        print(json.dumps({"outcome": found.outcome, "commits": [c.id for c in found.commits]}))
        return
    heading = {
        "commit": "The culprit",
        "range": f"One of {len(found.commits)} commits",
        "not_reproduced": "Not reproduced",
    }
    print(one_line(f"{heading[found.outcome]}: {found.reason}"))
    for commit in found.commits:
        print(one_line(f"  {commit.id} {commit.message or ''} ({commit.author or 'no author'})"))
    if found.row:
        print(one_line(f"{found.row.label}: {found.row.change}"))
