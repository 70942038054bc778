"""What a culprit did to the rest of its suite."""

from perfdb.measure.experiments import FAILS, Bisection, ExperimentRow, Finding


def also_worse(finding: Finding, blamed: Bisection | None) -> list[ExperimentRow]:
    """The rows beside the bisected one, failures first. None if another commit is now blamed."""
    own = finding.bisection
    if own is None or blamed is None or own.commits != blamed.commits:
        return []
    bisected = blamed.row and blamed.row.label
    rows = [row for row in finding.suite_rows if row.verdict == "worse" and row.label != bisected]
    return sorted(rows, key=lambda r: (r.metric != FAILS, -r.slowdown.size if r.slowdown else 0))
