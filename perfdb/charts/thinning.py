"""Chooses the points of a long line that a screen can tell apart."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

Indices = NDArray[np.intp]

# A spike is this many standard deviations from the median of the points around it.
SPIKE_SIGMAS = 5
NEIGHBOURS = 5
MAD_TO_SIGMA = 1.4826


def thin(values: ArrayLike, columns: int) -> Indices:
    """Ascending indices: both ends, the lowest and the highest point of each column of the screen,
    and the spikes. So a step or a spike keeps its height and, to within a column, its place."""
    heights = np.asarray(values, float)
    if len(heights) <= 2 * columns:
        return np.arange(len(heights))
    column = np.arange(len(heights)) * columns // len(heights)
    by_height = np.lexsort((heights, column))
    starts = np.searchsorted(column, np.arange(columns))
    outer = by_height[np.concatenate([starts, starts - 1])]
    return np.unique(np.concatenate([[0, len(heights) - 1], outer, _spikes(heights, columns)]))


def extremes(values: NDArray[np.float64], columns: int) -> Indices:
    """As `thin` less its search for spikes, which is too slow for a page of hundreds of lines."""
    if len(values) <= 2 * columns:
        return np.arange(len(values))
    size = -(-len(values) // columns)
    starts = np.arange(0, len(values), size)
    stretches = values.take(starts[:, None] + np.arange(size), mode="clip")
    kept = np.zeros(len(values), bool)
    kept[starts + stretches.argmin(axis=1)] = kept[starts + stretches.argmax(axis=1)] = True
    kept[0] = kept[-1] = True
    return np.flatnonzero(kept)


def _spikes(heights: NDArray[np.float64], limit: int) -> Indices:
    """The largest. Two that share a column can then each be hovered over and opened."""
    around = sliding_window_view(np.pad(heights, NEIGHBOURS, "edge"), 2 * NEIGHBOURS + 1)
    with np.errstate(all="ignore"):
        distances = np.abs(heights - np.median(around, axis=1))
        sigma = MAD_TO_SIGMA * np.median(np.abs(np.diff(heights))) / np.sqrt(2)
    largest = np.argsort(-distances, kind="stable")[:limit]
    return np.asarray(largest[distances[largest] > SPIKE_SIGMAS * sigma], np.intp)
