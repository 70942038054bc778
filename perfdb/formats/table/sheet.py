"""Finds the separator and the header row, below any title and comments."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, pairwise, takewhile
from typing import NamedTuple

from perfdb.formats.table.cells import is_amount
from perfdb.formats.table.headers import HEADER_ROLES, Header, read_header
from perfdb.measure import limits
from perfdb.measure.errors import InvalidInput, TooLarge
from perfdb.measure.limit_checks import check_count

SEPARATORS = ",;\t|"
HEAD_CHARS = 200_000
HEAD_ROWS = 50
COLUMNS = 25_000
CELLS = 10 * limits.RESULTS
COMMENT = re.compile(r"#|//\s")
RULE = re.compile(r"[-:=+]{6,}")
TOTAL = re.compile(r"(grand |sub-?)?totals?:?", re.IGNORECASE)
BUILD_NUMBER = re.compile(r"#\d+")
# Digits and brackets as East Asian keyboards type them.
FULL_WIDTH = {ord(char) + 0xFEE0: char for char in "0123456789.()[]%/+-"}


class Row(NamedTuple):
    line: int
    cells: list[str]


class Sheet(NamedTuple):
    separator: str
    headers: list[Header]
    rows: list[Row]

    def place(self, row: Row, column: int) -> str:
        return f"line {row.line}, column {self.headers[column].text[:60] or column + 1!r}"


def find_headers(text: str) -> list[Header]:
    found = _find_header(text[:HEAD_CHARS])
    return [read_header(cell) for cell in found[1].cells] if found else []


def read_sheet(text: str) -> Sheet:
    found = _find_header(text[:HEAD_CHARS])
    if found is None:
        reason = "no header row with a column such as name, value, commit or date was found"
        raise InvalidInput(reason, "line 1")
    separator, header = found
    # A row is split whole, so one endless row must be refused before that.
    check_count(text.count(separator), CELLS, "cells")
    _check_above(text, separator, header)
    width, rows = len(header.cells), _body(text, separator, header)
    *others, last = (len(row.cells) for row in rows)
    if last < min([width, *others]) and not text.endswith("\n"):
        raise InvalidInput("the file ends in the middle of this row", f"line {rows[-1].line}")
    rows = [Row(row.line, (row.cells + [""] * width)[:width]) for row in rows]
    titles = [cell.lstrip("# ") for cell in header.cells]
    units = [cell.strip("()[]") for cell in rows[0].cells]
    if len(rows) > 1 and _are_units(units):
        titles = [
            f"{read_header(t).label} ({u})" if u else t for t, u in zip(titles, units, strict=True)
        ]
        rows = rows[1:]
    return Sheet(separator, [read_header(title) for title in titles], rows)


def _check_above(text: str, separator: str, header: Row) -> None:
    """What is above the header is passed over as a title, so it must not be a table itself."""
    rows = _rows(text[:HEAD_CHARS], separator, strict=False)
    for first, second in pairwise(takewhile(lambda row: row.line < header.line, rows)):
        headers = [read_header(cell) for cell in first.cells]
        if {"name", "commit"} & {each.role for each in headers} and any(
            (each.unit or each.role == "value") and is_amount(cell)
            for each, cell in zip(headers, second.cells, strict=False)
        ):
            reason = "the header changes here; give each table a file of its own"
            raise InvalidInput(reason, f"line {header.line}")


def _body(text: str, separator: str, header: Row) -> list[Row]:
    width, rows = len(header.cells), []
    for row in _rows(text, separator, strict=True):
        if row.line <= header.line or row.cells == header.cells or _is_markdown(row.cells):
            continue
        if COMMENT.match(row.cells[0]) and not BUILD_NUMBER.fullmatch(row.cells[0]):
            continue
        rows.append(row)
        if len(rows) > limits.RESULTS or len(rows) * width > CELLS:
            raise TooLarge(f"more than the limit of {limits.RESULTS:,} rows or {CELLS:,} cells")
    # "#101" is a build's number if every row starts that way, and else a row commented out.
    rows = [row for row in rows if not BUILD_NUMBER.fullmatch(row.cells[0])] or rows
    if not rows:
        raise InvalidInput("there are no rows below the header", f"line {header.line}")
    if wide := next((row for row in rows if any(row.cells[width:])), None):
        reason = (
            f"has {len(wide.cells)} cells, but the header has {width}; "
            f"put quotes round a cell that holds {separator!r}"
        )
        raise InvalidInput(reason, f"line {wide.line}")
    return rows


def _is_markdown(cells: list[str]) -> bool:
    """A code fence, or the rule under a table's header."""
    is_rule = RULE.fullmatch("".join(cells)) or (
        any(map(RULE.fullmatch, cells)) and not any(map(is_amount, cells))
    )
    return bool(is_rule) or cells[0] == "```"


def _are_units(cells: list[str]) -> bool:
    """Whether a row holds nothing but the units of the headers above it."""
    return all(read_header(f"x ({c})").unit and not c[0].isdigit() for c in cells if c)


# Each reader of a table asks for it in turn.
@lru_cache(maxsize=1)
def _find_header(text: str) -> tuple[str, Row] | None:
    """The first of the fullest rows that look like a header, under any separator."""
    best, found = (0, 0), None
    for separator in SEPARATORS:
        head = islice(_rows(text, separator, strict=False), HEAD_ROWS)
        rows = [row for row in head if not _is_markdown(row.cells)]
        for index, row in enumerate(rows):
            below = [each for each in rows[index + 1 :] if not COMMENT.match(each.cells[0])]
            score = _header_score(row, below[0] if below else None)
            if score > best:
                best, found = score, (separator, row)
    return found


def _header_score(row: Row, below: Row | None) -> tuple[int, int]:
    if not 2 <= len(row.cells) <= COLUMNS:
        return 0, 0
    headers = [read_header(cell.lstrip("# ")) for cell in row.cells if cell]
    roles = len({header.role for header in headers} & HEADER_ROLES)
    fits = below is not None and len(below.cells) == len(row.cells)
    if roles and len(headers) > 1 and (fits or not COMMENT.match(row.cells[0])):
        return 2, len(headers) + fits
    # Without a known header, it takes units to show that this is a table of measurements.
    has_amounts = any(re.fullmatch(r"[\d.,]{1,6} ?[^\d\s]*", cell) for cell in row.cells)
    if below and fits and not has_amounts:
        in_cells = [read_header(f"x {cell.lstrip('0123456789., ')}") for cell in below.cells[1:]]
        if any(header.unit for header in headers + in_cells):
            return 1, 0
    return 0, 0


def _rows(text: str, separator: str, strict: bool) -> Iterator[Row]:
    text = unicodedata.normalize("NFC", text).translate(FULL_WIDTH) if not text.isascii() else text
    # A comment's stray quote must not swallow the rows below it.
    text = re.sub(r'(?m)^#.*".*$', "#", text)
    # The csv module closes an open quote at the end of the file. Only that hides this blank line.
    reader = csv.reader(io.StringIO(f"{text}\n\n"), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            stripped = [" ".join(cell.split()) for cell in cells]
            if any(stripped):
                yield Row(line, stripped)
            last, line = Row(line, cells), reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InvalidInput(f"not valid CSV: {error}", f"line {line}") from None
        return
    if strict and last.cells:
        reason = "a quote is never closed; the file may be cut short"
        raise InvalidInput(reason, f"line {last.line}")
