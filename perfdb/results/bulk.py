"""Thousands of rows in one query. `benchmarks/raw_sql.py` times its SQL against the ORM."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import psycopg
from django.core.exceptions import EmptyResultSet
from django.db import connection, models
from django.db.models import F, Lookup, QuerySet

T = TypeVar("T")
Values = Sequence[Any]


def one_of(column: str, values: list[int] | list[str]) -> tuple[str, object]:
    """`IN` with the whole list as one parameter: quick to build, and under no limit of length."""
    if connection.vendor != "postgresql":
        return f"{column} IN (SELECT value FROM json_each(%s))", json.dumps(values)
    if isinstance(values[0], str):
        return f"{column} = ANY(%s)", values
    return f"{column} = ANY(%s::bigint[])", f"{{{','.join(map(str, values))}}}"


class Among(Lookup):
    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        column, parameters = self.process_lhs(compiler, connection)
        condition, values = one_of(column, self.rhs)
        return condition, (*parameters, values)


def among(field: str, values: Iterable[int] | Iterable[str]) -> Any:
    """A filter for rows whose `field` is one of the integers or strings."""
    listed = list(values)
    return Among(F(field), listed) if listed else models.Q(pk__in=[])


def fetch_rows(rows: QuerySet[Any, Any]) -> list[Any]:
    """The tuples of a `values_list`. PostgreSQL sends them in binary, which spares it writing out
    floats and blobs as text, and Django's per-row conversions are skipped."""
    if connection.vendor != "postgresql":
        return list(rows)
    try:
        statement, parameters = rows.query.sql_with_params()
    except EmptyResultSet:
        return []
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        return cursor.execute(statement, parameters, binary=True).fetchall()


def insert_rows(model: type[models.Model], rows: Iterable[Values]) -> None:
    """Insert rows that give the model's fields in order, by COPY where there is one."""
    if connection.vendor == "postgresql":
        _copy(model, rows)
    else:
        _execute_many(model, rows)


def reserve_ids(model: type[models.Model], count: int) -> list[int]:
    """Ids for rows that will be inserted later. PostgreSQL only."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT nextval(pg_get_serial_sequence(%s, 'id')) FROM generate_series(1, %s)",
            [model._meta.db_table, count],
        )
        return [pk for (pk,) in cursor.fetchall()]


def upsert_rows(model: type[models.Model], rows: Sequence[Values]) -> None:
    """Likewise, but overwriting by primary key."""
    if not rows:
        return
    table, key = model._meta.db_table, model._meta.pk.column
    changes = ", ".join(f"{column} = excluded.{column}" for column in _columns(model))
    on_conflict = f"ON CONFLICT ({key}) DO UPDATE SET {changes}"
    if connection.vendor != "postgresql":
        _execute_many(model, rows, on_conflict)
        return
    # One array a column, in binary.
    arrays = ", ".join(f"%b::{name}[]" for name in _types(model))
    statement = f"INSERT INTO {table} ({', '.join(_columns(model))}) SELECT * FROM unnest({arrays})"
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        cursor.execute(f"{statement} {on_conflict}", list(map(list, zip(*rows, strict=True))))


def batched(items: Iterable[T], size_of: Callable[[T], int], size: int) -> Iterator[list[T]]:
    """Each batch ends with the item that brings its total to `size`."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += size_of(item)
        if total >= size:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def save_all(objects: Sequence[models.Model]) -> None:
    """Save objects of one model that have their keys. `bulk_update` takes quadratic time."""
    if objects:
        model = type(objects[0])
        fields = [field.name for field in model._meta.concrete_fields if not field.primary_key]
        model._default_manager.bulk_create(
            objects, update_conflicts=True, unique_fields=["pk"], update_fields=fields
        )


def _columns(model: type[models.Model]) -> list[str]:
    return [f'"{field.column}"' for field in model._meta.concrete_fields]


def _types(model: type[models.Model]) -> list[str]:
    fields = model._meta.concrete_fields
    return [str(field.db_type(connection)).partition("(")[0] for field in fields]


def _copy(model: type[models.Model], rows: Iterable[Values]) -> None:
    statement = (
        f"COPY {model._meta.db_table} ({', '.join(_columns(model))}) FROM STDIN (FORMAT BINARY)"
    )
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(statement) as copy,
    ):
        copy.set_types(_types(model))
        for row in rows:
            copy.write_row(row)


def _execute_many(model: type[models.Model], rows: Iterable[Values], suffix: str = "") -> None:
    fields, columns = model._meta.concrete_fields, _columns(model)
    if any(isinstance(field, models.DateTimeField | models.JSONField) for field in fields):
        rows = (
            [f.get_db_prep_save(value, connection) for f, value in zip(fields, row, strict=True)]
            for row in rows
        )
    slots = ", ".join(["%s"] * len(columns))
    statement = f"INSERT INTO {model._meta.db_table} ({', '.join(columns)}) VALUES ({slots})"
    with connection.cursor() as cursor:
        cursor.executemany(f"{statement} {suffix}", rows)  # type: ignore[arg-type]
