"""For the few lookups that every upload makes. The ORM takes several times longer to build one
than the database takes to answer it, and together they were a good part of an upload."""

from typing import Any, TypeVar

from django.db.models import Model

M = TypeVar("M", bound=Model)


def where(model: type[M], condition: str, *parameters: Any) -> list[M]:
    """`condition` is SQL with a `%s` for each parameter, and is never built from input."""
    statement = f"SELECT * FROM {model._meta.db_table} WHERE {condition}"
    return list(model._default_manager.raw(statement, parameters))
