"""Recognises series that flip between levels, as they do on a pool of unlike machines."""

from collections.abc import Sequence

import numpy as np

from perfdb.stats import noise, rows
from perfdb.stats.rows import Floats

LEAST_POINTS = 5
LEAST_SHARE = 0.12
LEAST_FLIPS = 5
# Levels that typically last longer than this are changes, however often they come back.
LONGEST_STAY = 12


def modes(values: Floats, scaled: Floats) -> list[tuple[float, ...]]:
    """The levels that each row flips between: the clusters that empty valleys keep apart."""
    ordered, sizes = np.sort(scaled), rows.count(scaled)
    crowd = np.maximum(np.ceil(LEAST_SHARE * sizes).astype(int), LEAST_POINTS) - 1
    # A long row may have a few strays in a valley.
    strays = sizes // 40
    ordered = np.pad(ordered, ((0, 0), (0, 1)), constant_values=np.nan)
    last = ordered.shape[1] - 1
    below, low, high, above = (
        np.take_along_axis(ordered, np.minimum(np.arange(last) + skip[:, None], last), axis=1)
        for skip in (0 * crowd, crowd, crowd + strays + 1, 2 * crowd + strays + 1)
    )
    # Among few points, chance alone leaves wide gaps.
    margin = np.maximum(6 / crowd, 0.7)[:, None]
    valleys = high - low > np.maximum(margin * (low - below + above - high), noise.SIZE_FLOOR)
    found: list[tuple[float, ...]] = [()] * len(sizes)
    for at in np.flatnonzero(valleys.any(axis=1)).tolist():
        borders = (low[at] + high[at])[valleys[at]] / 2
        clusters = np.searchsorted(borders, scaled[at, : sizes[at]])
        members = np.bincount(clusters)
        crowded = members[clusters] > crowd[at]
        if np.count_nonzero(np.diff(clusters[crowded])) >= LEAST_FLIPS:
            parts = np.split(np.sort(values[at, : sizes[at]]), members.cumsum()[:-1])
            found[at] = tuple(float(p[len(p) // 2]) for p in parts if len(p) > crowd[at])
    return found


def flips(starts: Sequence[int], levels: Sequence[float]) -> list[range]:
    """Runs of one row's segments that only go back and forth between the same two levels."""
    runs = []
    first = 0
    for at in range(2, len(levels) + 1):
        if at < len(levels):
            returned = abs(levels[at] - levels[at - 2]) < abs(levels[at] - levels[at - 1]) / 4
            if returned and starts[at] - starts[at - 1] <= 2 * LONGEST_STAY:
                continue
        steps = at - 1 - first
        if steps >= LEAST_FLIPS and starts[at - 1] - starts[first + 1] <= LONGEST_STAY * (
            steps - 1
        ):
            runs.append(range(first, at))
        first = at - 1
    return runs
