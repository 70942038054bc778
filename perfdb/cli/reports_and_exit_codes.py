"""Reporting comparisons, and exiting with their verdict."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from perfdb.cli.terminal import one_line, print_table
from perfdb.client.junit import to_junit
from perfdb.client.markdown import to_markdown
from perfdb.measure import comparison as comparisons
from perfdb.measure.comparison import COLUMNS, Comparison
from perfdb.measure.errors import PerfdbError

EXIT_CODES = {"pass": 0, "regression": 1, "inconclusive": 3}
# Up to this many series, the unchanged ones are listed too.
FEW_ROWS = 30
MAX_ROWS = 200


def _report_flag(form: str) -> Any:
    told = f"Write {form} to this file, or with - to stdout."
    return typer.Option(metavar="FILE", help=told, rich_help_panel="Reports")


@dataclass(frozen=True)
class Reports:
    markdown: Annotated[str | None, _report_flag("a summary in Markdown")] = None
    junit: Annotated[str | None, _report_flag("JUnit XML")] = None


def report(compared: list[Comparison], reports: Reports, as_json: bool) -> typer.Exit:
    """Print and write the reports. The caller raises the exit that goes with the verdict."""
    on_stdout = write_reports(compared, reports)
    if as_json:
        print(json.dumps(comparisons.as_json(compared)))
    elif not on_stdout:
        print_comparisons(compared)
    return exit_with(compared)


def write_reports(compared: list[Comparison], reports: Reports, explanation: str = "") -> bool:
    """Whether one of them went to stdout. `explanation` is Markdown."""
    write_file(reports.markdown, to_markdown(compared, explanation) if reports.markdown else "")
    write_file(reports.junit, to_junit(compared) if reports.junit else "")
    return "-" in (reports.markdown, reports.junit)


def print_comparisons(compared: list[Comparison]) -> None:
    for comparison in comparisons.worst_first(compared):
        _print(comparison, titled=len(compared) > 1)
    print(f"Verdict: {comparisons.overall(compared)}")


def exit_with(compared: list[Comparison]) -> typer.Exit:
    return typer.Exit(EXIT_CODES[comparisons.overall(compared)])


def _print(comparison: Comparison, titled: bool) -> None:
    if titled:
        print(one_line(f"Suite {comparison.suites}: {comparison.verdict}"))
    rows = comparison.rows if len(comparison.rows) <= FEW_ROWS else comparison.notable_rows
    groups = [
        [f.without_values(f"{f.outcome}: {f.error[:100]}") for f in comparison.failed],
        [row.cells() for row in rows],
        [case.without_values("missing") for case in comparison.missing],
        [case.without_values(f"skipped: {case.reason[:100]}") for case in comparison.skipped],
    ]
    if lines := [line for group in groups for line in group[:MAX_ROWS]]:
        print_table(COLUMNS, lines, set(COLUMNS[1:-1]))
    if hidden := sum(map(len, groups)) - len(lines):
        print(f"{hidden:,} more are not shown.")
    print(*map(one_line, filter(None, [*comparison.summary(), comparison.url])), "", sep="\n")


def write_file(target: str | None, text: str) -> None:
    """To the file that a report's flag names, if it names one."""
    try:
        if target == "-":
            print(text, end="")
        elif target:
            Path(target).parent.mkdir(parents=True, exist_ok=True)
            Path(target).write_text(text, encoding="utf-8")
    except OSError as error:
        raise PerfdbError(f"cannot write {target}: {error.strerror}") from None
