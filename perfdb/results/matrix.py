"""Many runs' values as one array."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from perfdb.results.packing import Floats, Ids, Stored, unpack_floats, unpack_ids

Packed = tuple[Stored, Stored]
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


def measured_ids(runs: Sequence[Packed]) -> Ids:
    """The series that any of the runs measured, ascending."""
    distinct = {bytes(ids) for ids, _ in runs}
    if len(distinct) == 1:
        return unpack_ids(distinct.pop())
    return np.unique(np.concatenate([unpack_ids(ids) for ids in distinct | {b""}]))


def _locator(wanted: Ids) -> Callable[[bytes], tuple[NDArray[np.intp], NDArray[np.intp]]]:
    # Runs of one suite mostly measure the same series, so the last answer usually serves.
    last: dict[bytes, tuple[NDArray[np.intp], NDArray[np.intp]]] = {}

    def locate(stored: bytes) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        if stored not in last:
            ids = np.append(unpack_ids(stored), np.iinfo(np.int32).max)
            places = np.searchsorted(ids, wanted)
            present = np.flatnonzero(ids[places] == wanted)
            last.clear()
            last[stored] = present, places[present]
        return last[stored]

    return locate
