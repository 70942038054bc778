"""Writes a whole project as it was at one moment, a few rows at a time."""

import json
import math
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib import metadata
from itertools import islice
from typing import Any

import psycopg
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.db.models import BinaryField, FloatField, Q, QuerySet
from django.utils import timezone
from psycopg.types.json import set_json_loads

from perfdb.maintenance.export_format import (
    FORMAT,
    VERSION,
    ExportHeader,
    Person,
    Section,
    exported_tables,
    write_lines,
)
from perfdb.maintenance.project_tables import ModelType, columns, rows_of, table_name
from perfdb.projects.models import Project
from perfdb.results.models import Result, Summary

IDS_PER_LINE = 10_000
ROWS_PER_LINE = 50


def export_project(project: Project, *, passwords: bool = False) -> Generator[bytes, None, None]:
    """`passwords` adds the members' password hashes, which only the operator may have."""
    with _snapshot(), closing(_lines(project, passwords)) as lines:
        yield from write_lines(lines)


@contextmanager
def _snapshot() -> Iterator[None]:
    """A transaction that sees no later write, and holds none up."""
    outermost = not connection.in_atomic_block
    connection.ensure_connection()
    with ExitStack() as stack:
        if connection.vendor == "sqlite":
            # The service's other transactions start by taking the one write lock.
            database: Any = connection
            usual, database.transaction_mode = database.transaction_mode, "DEFERRED"
            stack.callback(setattr, database, "transaction_mode", usual)
        stack.enter_context(transaction.atomic())
        if connection.vendor == "postgresql" and outermost:
            with connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield


def _lines(project: Project, passwords: bool) -> Generator[Any, None, None]:
    yield ExportHeader(FORMAT, VERSION, project.slug, metadata.version("perfdb"), timezone.now())
    yield Section("people")
    yield _people(project, passwords)
    for table in exported_tables():
        if table._meta.auto_field:
            yield Section("ids", table_name(table))
            ids = rows_of(table, project.pk).order_by("pk").values_list("pk")
            with closing(_chunks(ids, IDS_PER_LINE)) as chunks:
                yield from ([pk for (pk,) in chunk] for chunk in chunks)
    for table in exported_tables():
        yield from _table(table, project)
    yield Section("end")


def _people(project: Project, passwords: bool) -> list[Person]:
    named = Q()
    for table in exported_tables():
        for key in columns(table):
            if key.related_model is User:
                named |= Q(pk__in=rows_of(table, project.pk).values(key.name))
    fields = [name for name in Person.__struct_fields__ if passwords or name != "password"]
    return [Person(**row) for row in User.objects.filter(named).order_by("id").values(*fields)]


def _table(table: ModelType, project: Project) -> Iterator[Any]:
    fields = columns(table)
    names = [field.attname for field in fields]
    yield Section("rows", table_name(table), names)
    rows = rows_of(table, project.pk).order_by("pk").values_list(*names)
    # Traces and a run's packed values take megabytes a row.
    large = table not in (Result, Summary) and any(isinstance(f, BinaryField) for f in fields)
    # Ingest keeps infinities out of results, but not out of what is computed from them.
    plain = table is Result or not any(isinstance(field, FloatField) for field in fields)
    with closing(_chunks(rows, 1 if large else ROWS_PER_LINE)) as chunks:
        for chunk in chunks:
            yield chunk if plain else [[_json_safe(value) for value in row] for row in chunk]


def _json_safe(value: object) -> object:
    """JSON has no infinity."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _chunks(rows: QuerySet[Any, Any], size: int) -> Generator[list[Any], None, None]:
    with connection.wrap_database_errors, closing(_stream(rows, size)) as stream:
        while chunk := list(islice(stream, size)):
            yield chunk


def _stream(rows: QuerySet[Any, Any], size: int) -> Generator[Any, None, None]:
    if connection.vendor != "postgresql":
        yield from rows.iterator(size)
        return
    # Django's iterator would make a round trip for each chunk, and read floats and blobs as text.
    statement, parameters = rows.query.sql_with_params()
    with psycopg.Cursor(connection.connection) as cursor:
        set_json_loads(json.loads, cursor)
        size = size if psycopg.capabilities.has_stream_chunked() else 1
        yield from cursor.stream(statement, parameters, binary=True, size=size)
