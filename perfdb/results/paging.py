"""Reads a long query in short ones.

A response is streamed outside any transaction, where a cursor would not survive a connection
pooler, and on SQLite an open statement would hold up checkpoints for as long as the download lasts.
"""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet
from django.db.models.query import ModelIterable

from perfdb.results.bulk import among


def by_key(rows: QuerySet[Any, Any], size: int) -> Iterator[Any]:
    """The keys first, so that any order works, and then `size` rows at a time. A row that is
    deleted in the meantime is left out."""
    if rows.query.is_sliced or rows._iterable_class is not ModelIterable:
        yield from rows
        return
    columns = [field.attname for field in rows.model._meta.pk_fields]
    keys = list(rows.values_list(*columns))
    for start in range(0, len(keys), size):
        batch = keys[start : start + size]
        values = zip(columns, zip(*batch, strict=True), strict=True)
        found = rows.filter(*(among(column, set(own)) for column, own in values)).order_by()
        by_columns = {tuple(getattr(row, column) for column in columns): row for row in found}
        yield from (by_columns[key] for key in batch if key in by_columns)
