"""For the few lookups that every upload makes. The ORM takes several times longer to build one
than the database takes to answer it, and together they are a good part of an upload."""

import json
from collections.abc import Iterable
from typing import Any, TypeVar

from django.db import connection
from django.db.models import Model

M = TypeVar("M", bound=Model)


def where(model: type[M], condition: str, *parameters: Any) -> list[M]:
    """`condition` is SQL with a `%s` for each parameter, and is never built from input."""
    statement = f"SELECT * FROM {model._meta.db_table} WHERE {condition}"
    return list(model._default_manager.raw(statement, parameters))


def named(model: type[M], project_id: int, column: str, names: Iterable[str]) -> list[M]:
    """The project's rows whose `column` holds one of the names."""
    if not (listed := list(names)):
        return []
    condition, parameter = one_of(f'"{column}"', listed)
    return where(model, f"project_id = %s AND {condition}", project_id, parameter)


def one_of(column: str, values: list[int] | list[str]) -> tuple[str, object]:
    """`IN` with the whole list as one parameter: quick to build, and under no limit of length."""
    if connection.vendor != "postgresql":
        return f"{column} IN (SELECT value FROM json_each(%s))", json.dumps(values)
    if isinstance(values[0], str):
        return f"{column} = ANY(%s)", values
    return f"{column} = ANY(%s::bigint[])", f"{{{','.join(map(str, values))}}}"
