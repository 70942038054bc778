"""Many rows in one query, on both databases."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

import psycopg
from django.core.exceptions import EmptyResultSet
from django.db import connection, models
from django.db.models import F, Lookup, QuerySet

from perfdb.projects.rows import one_of

Row = Sequence[Any]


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


def insert_rows(model: type[models.Model], rows: Iterable[Row]) -> None:
    """Insert rows that give the model's fields in order, by COPY where there is one."""
    if connection.vendor == "postgresql":
        _copy(model, model._meta.db_table, rows)
    else:
        _execute_many(model, rows)


def upsert_rows(model: type[models.Model], rows: Sequence[Row]) -> None:
    """Likewise, but overwriting by primary key. It must run in a transaction."""
    if not rows:
        return
    table, key = model._meta.db_table, model._meta.pk.column
    changes = ", ".join(f"{column} = excluded.{column}" for column in _columns(model))
    on_conflict = f"ON CONFLICT ({key}) DO UPDATE SET {changes}"
    if connection.vendor != "postgresql":
        _execute_many(model, rows, on_conflict)
        return
    with connection.cursor() as cursor:
        staging = f"staged_{table}"
        cursor.execute(
            f"CREATE TEMP TABLE IF NOT EXISTS {staging} (LIKE {table}) ON COMMIT DELETE ROWS"
        )
        _copy(model, staging, rows)
        cursor.execute(
            f"WITH staged AS (DELETE FROM {staging} RETURNING *) "
            f"INSERT INTO {table} SELECT * FROM staged {on_conflict}"
        )


def save_all(objects: Sequence[models.Model]) -> None:
    """Save stored objects of one model. `bulk_update` takes time that grows with their square."""
    if objects:
        upsert_rows(type(objects[0]), _rows_of(objects))


def insert_all(objects: Sequence[models.Model]) -> None:
    """`bulk_create` for objects that have their keys, at a third of its cost for a single one."""
    if len(objects) > 1:
        insert_rows(type(objects[0]), _rows_of(objects))
    elif objects:
        model = type(objects[0])
        with connection.cursor() as cursor:
            cursor.execute(_insert(model), *_prepared(model, _rows_of(objects)))


def _rows_of(objects: Sequence[models.Model]) -> list[Row]:
    row = attrgetter(*(field.attname for field in objects[0]._meta.concrete_fields))
    return [row(each) for each in objects]


def _columns(model: type[models.Model]) -> list[str]:
    return [f'"{field.column}"' for field in model._meta.concrete_fields]


def _copy(model: type[models.Model], table: str, rows: Iterable[Row]) -> None:
    statement = f"COPY {table} ({', '.join(_columns(model))}) FROM STDIN (FORMAT BINARY)"
    types = [str(field.db_type(connection)) for field in model._meta.concrete_fields]
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(statement) as copy,
    ):
        copy.set_types([name.partition("(")[0] for name in types])
        for row in rows:
            copy.write_row(row)


def _execute_many(model: type[models.Model], rows: Iterable[Row], suffix: str = "") -> None:
    with connection.cursor() as cursor:
        cursor.executemany(f"{_insert(model)} {suffix}", _prepared(model, rows))  # type: ignore[arg-type]


def _insert(model: type[models.Model]) -> str:
    columns = _columns(model)
    slots = ", ".join(["%s"] * len(columns))
    return f"INSERT INTO {model._meta.db_table} ({', '.join(columns)}) VALUES ({slots})"


def _prepared(model: type[models.Model], rows: Iterable[Row]) -> Iterable[Row]:
    fields = model._meta.concrete_fields
    if not any(isinstance(field, models.DateTimeField | models.JSONField) for field in fields):
        return rows
    return (
        [
            field.get_db_prep_save(value, connection)
            for field, value in zip(fields, row, strict=True)
        ]
        for row in rows
    )
