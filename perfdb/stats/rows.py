"""Many series of unequal length as the rows of one matrix, padded on the right with NaN.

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
LARGEST = 1e300


def pad(series: Sequence[Floats]) -> Floats:
    sizes = np.array([len(values) for values in series])
    filled = np.arange(max(sizes.max(), 1)) < sizes[:, None]
    matrix = np.full(filled.shape, np.nan)
    matrix[filled] = np.concatenate(series).clip(-LARGEST, LARGEST)
    return matrix


def count(matrix: Floats) -> Ints:
    counts: Ints = np.count_nonzero(matrix == matrix, axis=1)
    return counts


def pick(matrix: Floats, columns: Ints) -> Floats:
    """One value of each row."""
    return matrix[np.arange(len(matrix)), columns]


def cut(matrix: Floats, rows: Ints, starts: Ints, ends: Ints) -> Floats:
    """The slices `matrix[row, start:end]` as a new matrix."""
    columns = starts[:, None] + np.arange((ends - starts).max(initial=1))
    values = matrix.take(columns + rows[:, None] * matrix.shape[1], mode="clip")
    values[columns >= ends[:, None]] = np.nan
    return np.asarray(values)


def median(matrix: Floats) -> Floats:
    """NaN for an empty row."""
    ordered, sizes = np.sort(matrix), count(matrix)
    return np.asarray((pick(ordered, (sizes - 1) // 2) + pick(ordered, sizes // 2)) / 2)


def quantile(matrix: Floats, share: float) -> Floats:
    """The value that `share` of each row does not exceed."""
    return pick(np.sort(matrix), np.ceil(count(matrix) * share).astype(int) - 1)


def zeroed(matrix: Floats) -> Floats:
    return np.where(matrix == matrix, matrix, 0)


def total(matrix: Floats) -> Floats:
    return zeroed(matrix).cumsum(axis=1)[:, -1]


def mean(matrix: Floats) -> Floats:
    """Zero for an empty row."""
    return total(matrix) / np.maximum(count(matrix), 1)


def running_median(matrix: Floats, reach: int) -> Floats:
    """The median of each point and `reach` neighbours a side; at the ends, the nearest full one."""
    span, sizes = 2 * reach + 1, count(matrix)
    wide = np.pad(matrix, ((0, 0), (0, max(span - matrix.shape[1], 0))), constant_values=np.nan)
    medians = np.sort(np.lib.stride_tricks.sliding_window_view(wide, span, axis=1))[..., reach]
    if (short := sizes < span).any():
        medians[short, 0] = median(matrix[short])
    nearest = np.minimum(np.arange(matrix.shape[1]) - reach, sizes[:, None] - span).clip(0)
    return np.where(matrix == matrix, np.take_along_axis(medians, nearest, axis=1), np.nan)
