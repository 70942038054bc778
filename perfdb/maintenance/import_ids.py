"""Gives imported rows ids that are free here. Their order is kept, as histories depend on it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from django.db import connection
from django.db.models import Field
from numpy.typing import NDArray

from perfdb.maintenance.project_tables import ModelType, table_name
from perfdb.measure.errors import InvalidInput
from perfdb.results.models import Run, Series
from perfdb.results.packing import pack_ids, unpack_ids

Ids = NDArray[np.int64]
NO_IDS: Ids = np.empty(0, np.int64)
# What an id becomes when it names a run that is gone. No row has it.
NO_RUN = 0


class IdMap:
    """It holds sixteen bytes for each row that has an id. Results have none."""

    def __init__(self, *, keep: bool) -> None:
        self.keep = keep
        self.known: dict[ModelType, tuple[Ids, Ids]] = {}

    def reserve(self, table: ModelType, old: Ids) -> None:
        if table in self.known or (np.diff(old) <= 0).any():
            raise InvalidInput("its ids are repeated or out of order", table_name(table))
        if self.keep and len(old):
            _advance_sequence(table, int(old[-1]))
        self.known[table] = old, old if self.keep else _allocate_ids(table, len(old))

    def match(self, table: ModelType, new_by_old: dict[int, int]) -> None:
        old = sorted(new_by_old)
        self.known[table] = np.array(old, np.int64), np.array([new_by_old[pk] for pk in old])

    def count(self, table: ModelType) -> int:
        return len(self.known.get(table, (NO_IDS, NO_IDS))[0])

    def column(self, field: "Field[Any, Any]", values: list[Any]) -> list[Any]:
        """The column, with whatever ids it holds made this database's."""
        if rewrite := EMBEDDED_IDS.get(f"{table_name(field.model)}.{field.attname}"):
            return [rewrite(self, value) for value in values]
        own = field is field.model._meta.auto_field
        table: Any = field.model if own else field.related_model
        if table is None:
            return values
        if not field.null:
            return list(self.new_ids(table, values).tolist())
        found = iter(self.new_ids(table, [pk for pk in values if pk is not None]).tolist())
        return [None if pk is None else next(found) for pk in values]

    def new_ids(self, table: ModelType, ids: Any, missing: int | None = None) -> Ids:
        """An id that the file does not list is refused: it could be another project's row."""
        old, new = self.known.get(table, (NO_IDS, NO_IDS))
        wanted = np.asarray(ids, np.int64)
        places = np.searchsorted(old, wanted)
        listed = places < len(old)
        listed[listed] = old[places[listed]] == wanted[listed]
        if missing is None and not listed.all():
            raise InvalidInput(f"there is no row {wanted[~listed][0]}", table_name(table))
        found = np.full(len(wanted), missing or 0, np.int64)
        found[listed] = new[places[listed]]
        return found


def _runs(ids: IdMap, runs: list[int]) -> Any:
    return ids.new_ids(Run, runs, NO_RUN).tolist()


def _last_run_up_to(ids: IdMap, run: int) -> int:
    old, new = ids.known.get(Run, (NO_IDS, NO_IDS))
    count = int(np.searchsorted(old, run, side="right"))
    return int(new[count - 1]) if count else NO_RUN


def _event_data(ids: IdMap, data: dict[str, Any]) -> dict[str, Any]:
    """A key that is a model's name holds an id. It becomes 0 if that row is gone."""
    tables = {table._meta.model_name: table for table in ids.known}
    return {
        key: int(ids.new_ids(tables[key], [value], 0)[0]) if key in tables and value else value
        for key, value in data.items()
    }


# The columns that hold ids, but are no foreign keys.
EMBEDDED_IDS: dict[str, Callable[[IdMap, Any], Any]] = {
    "alerts.detectorupgrade.last_run_id": _last_run_up_to,
    "events.event.data": _event_data,
    "results.acceptance.run_id": lambda ids, run: _runs(ids, [run])[0],
    "results.exclusion.run_ids": _runs,
    "results.runvalues.series_ids": lambda ids, old: pack_ids(ids.new_ids(Series, unpack_ids(old))),
}


def _allocate_ids(table: ModelType, count: int) -> Ids:
    name = table._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            # This transaction holds the write lock, and inserting the rows moves the counter.
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [name])
            first = (cursor.fetchone()[0] or 0) + 1
            return np.arange(first, first + count, dtype=np.int64)
        parts = [NO_IDS]
        for done in range(0, count, 100_000):
            cursor.execute(
                "SELECT array_agg(nextval(counter)) FROM generate_series(1, %s), "
                "CAST(pg_get_serial_sequence(%s, 'id') AS regclass) AS counter",
                [min(count - done, 100_000), name],
            )
            parts.append(np.array(cursor.fetchone()[0], np.int64))
    return np.sort(np.concatenate(parts))


def _advance_sequence(table: ModelType, last: int) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT setval(counter, greatest(nextval(counter), %s)) "
                "FROM pg_get_serial_sequence(%s, 'id') AS counter",
                [last, table._meta.db_table],
            )
