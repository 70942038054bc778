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


def stack(matrices: Sequence[Floats]) -> Floats:
    """Matrices with NaN anywhere, one under another, with each row's values moved to its left."""
    width = max(max(matrix.shape[1] for matrix in matrices), 1)
    stacked = np.full((sum(map(len, matrices)), width), np.nan)
    first = 0
    for matrix in matrices:
        stacked[first : first + len(matrix), : matrix.shape[1]] = matrix
        first += len(matrix)
    gaps = stacked != stacked
    if (ragged := np.flatnonzero(gaps.any(axis=1))).size:
        order = np.argsort(gaps[ragged], axis=1, kind="stable")
        stacked[ragged] = np.take_along_axis(stacked[ragged], order, axis=1)
    return stacked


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


def zeroed(matrix: Floats) -> Floats:
    return np.where(matrix == matrix, matrix, 0)


def total(matrix: Floats) -> Floats:
    return _total(matrix, count(matrix))


def mean(matrix: Floats) -> Floats:
    """Zero for an empty row."""
    sizes = count(matrix)
    return _total(matrix, sizes) / np.maximum(sizes, 1)


def _total(matrix: Floats, sizes: Ints) -> Floats:
    starts = np.arange(len(matrix)) * matrix.shape[1]
    bounds = np.column_stack([starts, starts + sizes]).ravel()
    return np.where(sizes > 0, np.add.reduceat(np.append(matrix, 0), bounds)[::2], 0)


def running_median(matrix: Floats, reach: int) -> Floats:
    """The median of each point and `reach` neighbours a side; at the ends, the nearest full one."""
    span, sizes = 2 * reach + 1, count(matrix)
    wide = np.pad(matrix, ((0, 0), (0, max(span - matrix.shape[1], 0))), constant_values=np.nan)
    medians = np.sort(np.lib.stride_tricks.sliding_window_view(wide, span, axis=1))[..., reach]
    if (short := sizes < span).any():
        medians[short, 0] = median(matrix[short])
    nearest = np.minimum(np.arange(matrix.shape[1]) - reach, sizes[:, None] - span).clip(0)
    return np.where(matrix == matrix, np.take_along_axis(medians, nearest, axis=1), np.nan)


def median_of_five(matrix: Floats, stride: int) -> Floats:
    """The median of each point and two neighbours a side, `stride` apart; NaN near the ends."""
    padded = np.pad(matrix, ((0, 0), (2 * stride, 2 * stride)), constant_values=np.nan)
    a, b, c, d = (padded[:, at * stride :][:, : matrix.shape[1]] for at in (0, 1, 3, 4))
    low = np.maximum(np.minimum(a, b), np.minimum(c, d))
    high = np.minimum(np.maximum(a, b), np.maximum(c, d))
    return np.asarray(np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), matrix)))
