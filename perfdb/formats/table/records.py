"""Rows by their columns' names, for a CSV that a tool wrote and a spreadsheet may have saved."""

import math
import re
from collections.abc import Collection
from typing import NamedTuple

from perfdb.formats.options import ReadOptions
from perfdb.formats.table.cells import BLANK, Numbers, is_amount
from perfdb.formats.table.sheet import TOTAL, find_headers, read_sheet
from perfdb.formats.table.summary_rows import TOLERANCE
from perfdb.measure.errors import InvalidInput

# With one of these added, the file is somebody's own table of several runs.
HISTORY_ROLES = {"commit", "release", "date", "commit_date"}


class Record(NamedTuple):
    """Blank cells are left out."""

    place: str
    texts: dict[str, str]
    numbers: dict[str, float]


def has_columns(text: str, *keys: str) -> bool:
    headers = find_headers(text)
    is_history = any(header.role in HISTORY_ROLES and header.text != "tag" for header in headers)
    return {_key(header.text) for header in headers}.issuperset(keys) and not is_history


def read_records(
    text: str, options: ReadOptions, numeric: Collection[str], words_allowed: bool = False
) -> list[Record]:
    """With `words_allowed`, a word in a numeric column is kept as text."""
    sheet = read_sheet(text)
    keys = [_key(header.text) for header in sheet.headers]
    columns = [at for at, key in enumerate(keys) if key in numeric]
    cells = (row.cells[at] for row in sheet.rows for at in columns)
    numbers = Numbers(cells, sheet.separator, options)
    records = []
    for row in sheet.rows:
        record = Record(f"line {row.line}", {}, {})
        for at, (key, cell) in enumerate(zip(keys, row.cells, strict=True)):
            if key not in numeric or (words_allowed and not is_amount(cell)):
                record.texts.update({key: cell} if cell else {})
            elif not BLANK.fullmatch(cell):
                record.numbers[key], unit = numbers.read(cell, sheet.place(row, at))
                if unit:
                    raise InvalidInput(f"{cell[:60]!r} is not a number", sheet.place(row, at))
        records.append(record)
    if TOTAL.fullmatch(sheet.rows[-1].cells[0]) and _is_sum(records[-1], records[:-1]):
        records.pop()
    return records


def _is_sum(total: Record, parts: list[Record]) -> bool:
    return any(
        value and math.isclose(value, sum(p.numbers.get(key, 0) for p in parts), rel_tol=TOLERANCE)
        for key, value in total.numbers.items()
    )


def _key(header: str) -> str:
    return re.sub(r"[ -]", "_", header.lower())
