"""Any table as CSV or JSON, streamed."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from itertools import islice
from operator import attrgetter
from typing import Any

import msgspec
from django.db.models import QuerySet
from django.http import HttpRequest, StreamingHttpResponse
from django.utils.http import content_disposition_header

from perfdb.measure.csv_text import as_text
from perfdb.results.paging import by_key
from perfdb.results.public_fields import PublicFilter
from perfdb.web import query_params
from perfdb.web.project_pages import ProjectRequest

Columns = Mapping[str, str | Callable[[Any], object]]
"""Each heading's attribute path, or a function of the row."""

TYPES = {"csv": "text/csv; charset=utf-8", "json": "application/json"}
BATCH_ROWS = 1_000


def named_columns(*names: str) -> dict[str, str]:
    """Columns that are headed by the last part of their attribute path."""
    return {name.rpartition(".")[2]: name for name in names}


def requested_format(request: HttpRequest) -> str:
    """`csv`, `json`, or nothing when the page itself is wanted."""
    return query_params.choice(request, "format", ("", *TYPES))


def download(
    request: ProjectRequest, name: str, rows: Iterable[Any], columns: Columns
) -> StreamingHttpResponse:
    kind = requested_format(request)
    getters = [attrgetter(get) if isinstance(get, str) else get for get in columns.values()]
    if isinstance(rows, QuerySet):
        rows = by_key(rows, BATCH_ROWS)
    cells = ([get(row) for get in getters] for row in map(PublicFilter(request.access).apply, rows))
    batches = iter(lambda: list(islice(cells, BATCH_ROWS)), [])
    write = _csv if kind == "csv" else _json
    disposition = content_disposition_header(True, f"{request.project.slug}-{name}.{kind}")
    return StreamingHttpResponse(
        write(list(columns), batches), TYPES[kind], headers={"Content-Disposition": disposition}
    )


def _csv(headings: list[str], batches: Iterable[list[list[object]]]) -> Iterator[str]:
    # Without the byte order mark, Excel reads the file in the computer's legacy encoding.
    yield "\ufeff" + ",".join(headings) + "\r\n"
    for batch in batches:
        lines = io.StringIO()
        csv.writer(lines).writerows([_cell(value) for value in row] for row in batch)
        yield lines.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, dict):
        value = ", ".join(f"{key}={item}" for key, item in value.items())
    elif isinstance(value, list):
        value = ", ".join(map(str, value))
    return as_text(value) if isinstance(value, str) else value


def _json(headings: list[str], batches: Iterable[list[list[object]]]) -> Iterator[bytes]:
    yield b"["
    for index, batch in enumerate(batches):
        objects = msgspec.json.encode([dict(zip(headings, row, strict=True)) for row in batch])
        yield (b"," if index else b"") + objects[1:-1]
    yield b"]"
