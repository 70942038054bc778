"""Refuses experiment results from a CI job that no experiment could have given."""

from collections.abc import Sequence

from perfdb.measure import limits
from perfdb.measure.errors import InvalidInput
from perfdb.measure.experiments import ExperimentRow, Finding, TargetSeries
from perfdb.measure.limit_checks import check_count
from perfdb.measure.measurements import MAX_VALUE


def check_rows(rows: Sequence[ExperimentRow], field: str) -> None:
    check_count(len(rows), limits.RESULTS, "rows", field)
    seen = set()
    for index, row in enumerate(rows):
        key = (row.name, row.metric, *sorted(row.params.items()))
        if problem := "an earlier row has this case and metric" if key in seen else _problem(row):
            raise InvalidInput(problem, f"{field}[{index}]")
        seen.add(key)


def check_bisected(finding: Finding, target: TargetSeries) -> None:
    found = finding.bisection
    bisected = [found.row] if found and found.row else []
    check_rows(finding.suite_rows, "finding.suite_rows")
    for field, rows in (("finding.rows", finding.rows), ("finding.bisection.row", bisected)):
        check_rows(rows, field)
        wanted = (target.name, target.params, target.metric)
        if any((row.name, row.params, row.metric) != wanted for row in rows):
            raise InvalidInput("it is not of the series that the experiment is about", field)
    if found is None:
        return
    if bool(found.commits) == (found.outcome == "not_reproduced"):
        raise InvalidInput(f"they do not fit {found.outcome!r}", "finding.bisection.commits")
    if found.outcome == "commit" and (found.commits[1:] or not found.commits[0].parents):
        raise InvalidInput("give the one culprit, with its parents", "finding.bisection.commits")
    if found.commits and not (bisected and finding.rows):
        raise InvalidInput("a commit is blamed, but no row shows a change", "finding.rows")


def _problem(row: ExperimentRow) -> str:
    if not all(0 < len(name) <= limits.NAME_CHARS for name in (row.name, row.metric)):
        return f"its name and its metric must each have 1 to {limits.NAME_CHARS:,} characters"
    if max(len(row.reason), len(row.error)) > limits.TEXT_CHARS:
        return f"its reason or error is longer than {limits.TEXT_CHARS:,} characters"
    numbers = [row.ratio, row.low, row.high, *(side and side.value for side in (row.old, row.new))]
    if any(number and abs(number) > MAX_VALUE for number in numbers):
        return f"a number is beyond {MAX_VALUE:g}"
    if (row.low is None) != (row.high is None):
        return "give both low and high, or neither"
    if row.verdict != "inconclusive" and not (row.old and row.new):
        return f"it is called {row.verdict}, but lacks the old or the new side"
    if row.verdict in ("worse", "better") and row.better is None:
        return f"it is called {row.verdict}, but does not say which direction is better"
    return ""
