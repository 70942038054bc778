"""Many runs' values as one array."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from perfdb.results.packing import Blob, Floats, Ids, unpack_floats, unpack_ids

Packed = tuple[Blob, Blob]
"""A run's series ids and numbers, as `RunValues` stores them."""
PACKED = ("packed__series_ids", "packed__numbers")


def to_matrix(runs: Sequence[Packed], series_ids: Sequence[int] | Ids) -> Floats:
    """A row for each series, in the order given, and a column for each run. Gaps are NaN."""
    wanted = np.asarray(series_ids, dtype=np.int32)
    matrix = np.full((len(runs), len(wanted)), np.nan)
    locate = _locator(wanted)
    for row, (ids, numbers) in zip(matrix, runs, strict=True):
        present, places = locate(bytes(ids))
        row[present] = unpack_floats(numbers)[places]
    return matrix.T


class MatrixReader:
    """Reads runs of different tracks, in which one row's values are under different series ids."""

    def __init__(self, rows_by_id: Mapping[int, int], row_count: int) -> None:
        self.row_count = row_count
        self._ids = np.fromiter(rows_by_id, np.int32, len(rows_by_id))
        self._rows = np.fromiter(rows_by_id.values(), np.intp, len(rows_by_id))
        self._locate = _locator(self._ids)

    def read(self, runs: Sequence[Packed]) -> tuple[Floats, Ids]:
        """The values, a column for each run, and each one's series id. Gaps are NaN and 0."""
        values = np.full((len(runs), self.row_count), np.nan)
        series_ids = np.zeros(values.shape, np.int32)
        id_list = None
        for column, (ids, numbers) in enumerate(runs):
            if (stored := bytes(ids)) != id_list:
                id_list = stored
                present, places = self._locate(stored)
                rows, own_ids = self._rows[present], np.zeros(self.row_count, np.int32)
                own_ids[rows] = self._ids[present]
            values[column][rows] = unpack_floats(numbers)[places]
            series_ids[column] = own_ids
        return values.T, series_ids.T

    def series_ids(self, chosen: NDArray[np.bool_]) -> list[int]:
        """All that the chosen rows' values may be under."""
        return list(self._ids[chosen[self._rows]].tolist())

    def rows_in(self, stored_ids: bytes) -> NDArray[np.intp]:
        """The rows that a run with these series ids has a value for."""
        return self._rows[self._locate(stored_ids)[0]]


def measured_ids(runs: Sequence[Packed]) -> Ids:
    """The series that any of the runs measured, ascending."""
    distinct = {bytes(ids) for ids, _ in runs}
    if len(distinct) == 1:
        return unpack_ids(distinct.pop())
    return np.unique(np.concatenate([unpack_ids(ids) for ids in distinct | {b""}]))


def _locator(wanted: Ids) -> Callable[[bytes], tuple[NDArray[np.intp], NDArray[np.intp]]]:
    # Runs of one suite mostly measure the same series, so the last answer usually serves.
    @lru_cache(maxsize=1)
    def locate(stored: bytes) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        ids = np.append(unpack_ids(stored), np.iinfo(np.int32).max)
        places = np.searchsorted(ids, wanted)
        present = np.flatnonzero(ids[places] == wanted)
        return present, places[present]

    return locate
