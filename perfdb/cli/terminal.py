"""Printing users' text, which must not be read as markup or as a terminal's control codes."""

import re
import shutil
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
MAX_WARNINGS = 10
# A CI log has no width, and names broken over lines cannot be searched for.
LOG_WIDTH = 10_000


def one_line(text: object) -> str:
    return CONTROL.sub(" ", str(text))


def print_stderr(text: str) -> None:
    """Print lines on stderr."""
    print("\n".join(map(one_line, text.split("\n"))), file=sys.stderr, flush=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], right: set[str]) -> None:
    """`right` names the columns of numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        table.add_column(header, justify="right" if header in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(one_line(cell)) for cell in row))
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else LOG_WIDTH
    Console(width=width).print(table)


def warn(text: str) -> None:
    print_warnings([text])


def print_warnings(warnings: Iterable[str]) -> None:
    distinct = list(dict.fromkeys(warnings))
    for warning in distinct[:MAX_WARNINGS]:
        print_stderr(f"warning: {one_line(warning)}")
    if len(distinct) > MAX_WARNINGS:
        print_stderr(f"warning: and {len(distinct) - MAX_WARNINGS} more")


def pluralize(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
