"""Google Benchmark's CSV, also after a spreadsheet has saved it. Rows become those of its JSON."""

import re
from typing import Any

from perfdb.formats import google_benchmark
from perfdb.formats.google_console import RUNNING
from perfdb.formats.options import ReadOptions
from perfdb.formats.table.cells import BLANK, Numbers, is_amount
from perfdb.formats.table.headers import Header
from perfdb.formats.table.records import has_columns
from perfdb.formats.table.sheet import find_headers, read_sheet
from perfdb.measure.document import RunDocument
from perfdb.measure.errors import InvalidInput

REQUIRED_COLUMNS = {"name", "real_time", "time_unit", "error_occurred"}
TEXTS = {"name", "time_unit", "label", "error_occurred", "error_message"}
NUMBERS = {"iterations", "real_time", "cpu_time", "bytes_per_second", "items_per_second"}


def recognises(text: str) -> bool:
    return has_columns(text, *REQUIRED_COLUMNS)


def read(text: str, options: ReadOptions) -> list[RunDocument]:
    if not REQUIRED_COLUMNS.issubset(map(_key, find_headers(text))):
        raise InvalidInput("expected Google Benchmark's JSON or CSV", "line 1")
    sheet = read_sheet(text)
    keys = [_key(header) for header in sheet.headers]
    numeric = {
        at
        for at, key in enumerate(keys)
        if key in NUMBERS
        or (key and key not in TEXTS and any(is_amount(row.cells[at]) for row in sheet.rows))
    }
    amounts = (row.cells[at] for row in sheet.rows for at in numeric)
    numbers = Numbers(amounts, sheet.separator, options)
    records = []
    for row in sheet.rows:
        record: dict[str, Any] = {}
        for at, (key, cell) in enumerate(zip(keys, row.cells, strict=True)):
            if at in numeric and not BLANK.fullmatch(cell):
                record[key], unit = numbers.read(cell, sheet.place(row, at))
                if unit:
                    raise InvalidInput(f"{cell[:60]!r} is not a number", sheet.place(row, at))
            elif key in TEXTS and cell:
                record[key] = cell.lower() if key in ("time_unit", "error_occurred") else cell
        if "real_time" not in record and record.get("error_occurred") != "true":
            record |= {"skipped": True, "skip_message": record.get("error_message", "")}
        if not record.get("name", "").endswith(("_BigO", "_RMS")):
            records.append(record)
    # `--benchmark_out_format=csv` starts the file with the lines that the console gets.
    running = RUNNING.search(text)
    context = {"executable": running and running[1]}
    return google_benchmark.read({"benchmarks": records, "context": context}, options)


def _key(header: Header) -> str:
    """The column's key in the JSON. A counter keeps its spelling."""
    key = re.sub(r"[ -]", "_", header.text.lower())
    return key if key in TEXTS | NUMBERS else header.text
