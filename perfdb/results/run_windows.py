"""Reads a window of runs from each of many tracks, in one query."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from django.db import connection

from perfdb.results.models import HISTORY_ORDER, Run

T = TypeVar("T")

ORDER = ", ".join(HISTORY_ORDER)
RUNS = Run._meta.db_table
# SQLite takes at most 500 parts in a union.
MAX_UNION_PARTS = 400


class TrackWindow(NamedTuple):
    """`length` included runs of a track: its last ones, those up to `anchor`, or those after it.

    The anchor is a run's id. It marks a place in the order, so it may be another track's.
    """

    track: int
    length: int
    anchor: int | None = None
    after: bool = False
    until: int | None = None
    """The id of a run that it may not go past."""
    exclusion: int | None = None
    """Read the runs that this exclusion holds, instead of the included ones."""


def union_batches(parts: Sequence[T]) -> Iterator[Sequence[T]]:
    return (parts[at : at + MAX_UNION_PARTS] for at in range(0, len(parts), MAX_UNION_PARTS))


def read_track_windows(track_windows: Iterable[TrackWindow]) -> dict[TrackWindow, list[int]]:
    """Run ids, oldest first."""
    found: dict[TrackWindow, list[int]] = {window: [] for window in track_windows}
    lists = list(found.values())
    for parts in union_batches([_select(*each) for each in enumerate(found)]):
        with connection.cursor() as cursor:
            cursor.execute(f"{' UNION ALL '.join(parts)} ORDER BY {ORDER}")
            for index, *_, run_id in cursor.fetchall():
                lists[index].append(run_id)
    return found


def _select(index: int, window: TrackWindow) -> str:
    # By hand, as the ORM has neither row comparisons nor, on SQLite, limits inside a union.
    conditions = [
        f"track_id = {window.track:d}",
        f"exclusion_id = {window.exclusion:d}" if window.exclusion else "exclusion_id IS NULL",
    ]
    for side, run_id in ((">" if window.after else "<=", window.anchor), ("<=", window.until)):
        if run_id:
            place = f"SELECT {ORDER} FROM {RUNS} WHERE id = {run_id:d}"
            conditions.append(f"({ORDER}) {side} ({place})")
    order = ORDER if window.after else ", ".join(f"{field} DESC" for field in HISTORY_ORDER)
    return (
        f"SELECT * FROM (SELECT {index} AS part, {ORDER} FROM {RUNS} WHERE "
        f"{' AND '.join(conditions)} ORDER BY {order} LIMIT {window.length:d}) AS part_{index}"
    )
