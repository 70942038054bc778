"""Many series of unequal length as the rows of one matrix, padded on the right with NaN.

`count`, `median` and `zeroed` also take gaps anywhere.

Every function gives a row the same answer to the last bit, whatever shares its matrix. That is
why sums go through `total`: the order in which `np.sum` adds depends on the padding.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Single or double precision.
Floats = NDArray[Any]
Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]

# Values are held to this size, so that their differences and intervals stay finite.
MAX_VALUE = 1e300


def pad(series: Sequence[Floats]) -> Floats:
    sizes = np.array([len(values) for values in series])
    filled = np.arange(max(sizes.max(), 1)) < sizes[:, None]
    matrix = np.full(filled.shape, np.nan)
    matrix[filled] = np.concatenate(series).clip(-MAX_VALUE, MAX_VALUE)
    return matrix


def compact(matrix: Floats) -> tuple[Floats, Ints]:
    """Each row's values moved to its left, and the column that each of them came from."""
    gaps = matrix != matrix
    columns = np.tile(np.arange(matrix.shape[1]), (len(matrix), 1))
    if not (ragged := gaps.any(axis=1)).any():
        return matrix, columns
    columns[ragged] = np.argsort(gaps[ragged], axis=1, kind="stable")
    return np.take_along_axis(matrix, columns, axis=1), columns


def expand(compacted: Floats, columns: Ints) -> Floats:
    """Undoes `compact`."""
    if not np.isnan(compacted[:, -1:]).any():
        return compacted
    matrix = np.empty_like(compacted)
    np.put_along_axis(matrix, columns, compacted, axis=1)
    return matrix


def count(matrix: Floats) -> Ints:
    counts: Ints = (matrix == matrix).view(np.uint8).sum(axis=1, dtype=np.uint32).astype(np.intp)
    return counts


def pick(matrix: Floats, columns: Ints) -> Floats:
    """One value of each row."""
    return matrix[np.arange(len(matrix)), columns]


def cut(matrix: Floats, rows: Ints, starts: Ints, ends: Ints) -> Floats:
    """The slices `matrix[row, start:end]` as a new matrix."""
    columns = starts[:, None] + np.arange((ends - starts).max(initial=1))
    values: Floats = matrix.take(columns + rows[:, None] * matrix.shape[1], mode="clip")
    values[columns >= ends[:, None]] = np.nan
    return values


def median(matrix: Floats) -> Floats:
    """NaN for an empty row."""
    ordered, sizes = np.sort(matrix), count(matrix)
    return np.asarray((pick(ordered, (sizes - 1) // 2) + pick(ordered, sizes // 2)) / 2)


def densest_middle(matrix: Floats) -> Floats:
    """The middle of each row's shortest majority. Unlike a median, no minority moves it."""
    ordered, reach = np.sort(matrix), count(matrix) // 2
    ends = cut(ordered, np.arange(len(matrix)), reach, reach + matrix.shape[1])
    spans = np.where(
        np.arange(matrix.shape[1]) + reach[:, None] < count(matrix)[:, None], ends - ordered, np.inf
    )
    first = spans.argmin(axis=1)
    return np.asarray((pick(ordered, first) + pick(ends, first)) / 2)


def zeroed(matrix: Floats) -> Floats:
    return np.where(matrix == matrix, matrix, 0)


def total(matrix: Floats, sizes: Ints | None = None) -> Floats:
    """`sizes` saves counting each row's values again."""
    sizes = count(matrix) if sizes is None else sizes
    starts = np.arange(len(matrix)) * matrix.shape[1]
    bounds = np.column_stack([starts, starts + sizes]).ravel()
    # The last sum runs to the end by itself if the last row is full.
    sums = np.add.reduceat(matrix.ravel(), bounds[bounds < matrix.size])
    return np.where(sizes > 0, sums[::2], 0)


def mean(matrix: Floats) -> Floats:
    """Zero for an empty row."""
    sizes = count(matrix)
    return np.asarray(total(matrix, sizes) / np.maximum(sizes, 1))


def running_median(matrix: Floats, reach: int) -> Floats:
    """The median of each point and `reach` neighbours a side; at the ends, the nearest full one."""
    span, sizes = 2 * reach + 1, count(matrix)
    wide = np.pad(matrix, ((0, 0), (0, max(span - matrix.shape[1], 0))), constant_values=np.nan)
    medians = np.sort(np.lib.stride_tricks.sliding_window_view(wide, span, axis=1))[..., reach]
    if (short := sizes < span).any():
        medians[short, 0] = median(matrix[short])
    nearest = np.minimum(np.arange(matrix.shape[1]) - reach, sizes[:, None] - span).clip(0)
    return np.where(matrix == matrix, np.take_along_axis(medians, nearest, axis=1), np.nan)
