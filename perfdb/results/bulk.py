"""Many rows in one query, on both databases."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from django.db import connection, models
from django.db.models import F, Lookup


class Among(Lookup):
    """`IN` with the whole list as one parameter: quick to build, and under no limit of length."""

    prepare_rhs = False

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column, parameters = self.process_lhs(compiler, connection)
        if self.rhs and isinstance(self.rhs[0], str):
            return f"{column} = ANY(%s)", [*parameters, self.rhs]
        numbers = f"{{{','.join(map(str, self.rhs))}}}"
        return f"{column} = ANY(%s::bigint[])", [*parameters, numbers]

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column, parameters = self.process_lhs(compiler, connection)
        return f"{column} IN (SELECT value FROM json_each(%s))", [*parameters, json.dumps(self.rhs)]


def among(field: str, values: Iterable[int] | Iterable[str]) -> Any:
    """A filter for rows whose `field` is one of the integers or strings."""
    listed = list(values)
    return Among(F(field), listed) if listed else models.Q(pk__in=[])


def copy_rows(
    model: type[models.Model], columns: dict[str, str], rows: Iterable[Sequence[Any]]
) -> None:
    """Insert rows by COPY where there is one. `columns` maps names to PostgreSQL types."""
    target = f"{model._meta.db_table} ({', '.join(columns)})"
    with connection.cursor() as cursor:
        if connection.vendor != "postgresql":
            slots = ", ".join(["%s"] * len(columns))
            cursor.executemany(f"INSERT INTO {target} VALUES ({slots})", rows)  # type: ignore[arg-type]
            return
        statement = f"COPY {target} FROM STDIN (FORMAT BINARY)"
        with connection.wrap_database_errors, cursor.copy(statement) as copy:
            copy.set_types(list(columns.values()))
            for row in rows:
                copy.write_row(row)


def save_all(objects: Sequence[models.Model]) -> None:
    """Insert or overwrite rows of one model by primary key. `bulk_update` is quadratic."""
    if objects:
        meta = objects[0]._meta
        type(objects[0])._default_manager.bulk_create(
            objects,
            update_conflicts=True,
            unique_fields=[meta.pk.name],
            update_fields=[field.name for field in meta.concrete_fields if not field.primary_key],
        )
