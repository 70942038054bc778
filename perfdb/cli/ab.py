"""`perfdb ab`: two revisions side by side, with no server."""

import json
from typing import Annotated, Any

import typer

from perfdb.cli.common_flags import AsJson, with_flag_groups
from perfdb.cli.experiment_flags import ExperimentFlags
from perfdb.cli.explanations import ProfileFlags, print_explanation
from perfdb.cli.terminal import one_line, print_stderr, print_table
from perfdb.config.data_folder import cache_folder
from perfdb.measure.display import format_case, format_value
from perfdb.measure.errors import InvalidInput
from perfdb.measure.experiments import FAILS, ExperimentRow
from perfdb.measure.job_specs import BUILT_IN_SUITES, Subject
from workers.experiments.comparison import SuiteComparison
from workers.experiments.local import compare_suites, open_repository, row_to_explain
from workers.experiments.revisions import Revisions
from workers.processes.supervisor import Supervisor

JSON_FIELDS = ("name", "params", "metric", "ratio", "low", "high", "verdict")


@with_flag_groups
def ab(
    revisions: Annotated[
        list[str],
        typer.Argument(
            metavar="REPO OLD NEW",
            help="A git repository with a perfdb.toml, as a folder or URL, and two of its commits.",
        ),
    ],
    flags: ExperimentFlags,
    profiling: ProfileFlags,
    pip: Annotated[
        bool,
        typer.Option(
            "--pip", help="Give no REPO: OLD and NEW are pip requirements, for the built-in suites."
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Measure two revisions in turns, until each ratio of new to old is settled."""
    if len(revisions) != (2 if pip else 3):
        raise InvalidInput("give REPO OLD NEW, or --pip and two requirements")
    request, cache = flags.request(), cache_folder()
    rows, worst_profile = [], None
    with Supervisor() as supervisor:
        if pip:
            old, new = revisions
            subjects = {each: Subject("pip", each) for each in revisions}
            chosen = {
                name: Revisions.of_releases(subjects, name, flags.options, cache, supervisor)
                for name in flags.suites or BUILT_IN_SUITES
            }
        else:
            repository, (old, new) = open_repository(revisions[0], revisions[1:], cache, supervisor)
            chosen = flags.suites_at(repository, new, supervisor)
        for suite, comparison in compare_suites(chosen, old, new, request, print_stderr):
            rows += comparison.rows
            if not as_json:
                _print(suite, comparison)
            worst = row_to_explain(comparison.rows)
            if worst and (profiling.flame_graph or not as_json):
                explanation = profiling.explain(chosen[suite], old, new, worst)
                if worst is row_to_explain(rows):
                    worst_profile = explanation.profile
                if not as_json:
                    print_explanation(worst.label, explanation)
    profiling.write_flame_graph(worst_profile)
    if as_json:
        print(json.dumps({"rows": [{f: getattr(row, f) for f in JSON_FIELDS} for row in rows]}))


def _print(suite: str, comparison: SuiteComparison) -> None:
    print(f"\n{one_line(suite)}")
    headers = ["case", "metric", "old", "new", "new/old (95%)", "verdict"]
    print_table(headers, map(_cells, comparison.rows), {"old", "new"})
    if comparison.facts:
        old, new = map(_flat, comparison.facts)
        differing = [key for key in old | new if old.get(key) != new.get(key)]
        if differing:
            print("\nThe builds differ")
            rows = [(key, _only_in(old, new, key), _only_in(new, old, key)) for key in differing]
            print_table(["fact", "old", "new"], rows, set())


def _only_in(own: dict[str, str], other: dict[str, str], key: str) -> str:
    """A list of compiler flags is long, and most of it is shared."""
    words, shared = own.get(key, "").split(), set(other.get(key, "").split())
    return " ".join(word for word in words if len(words) < 5 or word not in shared)[:60]


def _cells(row: ExperimentRow) -> list[str]:
    levels = [None, None] if row.metric == FAILS else [row.old, row.new]
    values = [format_value(level.value, row.unit) if level else "" for level in levels]
    case = format_case(row.name, row.params)
    return [case, row.metric, *values, row.change, f"{row.verdict}, {row.reason}"]


def _flat(facts: dict[str, Any]) -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in facts.items():
        flat |= _flat(value) if isinstance(value, dict) else {key: str(value)}
    return flat
