"""Recognises series that flip between levels, as they do on a pool of unlike machines."""

from collections.abc import Sequence

import numpy as np

from perfdb.stats import noise, rows
from perfdb.stats.rows import Floats

# A level that holds a smaller share of the points is spikes.
MIN_SHARE = 0.12
# Two regressions that were each reverted make four flips, so it takes one more, and as many points.
MIN_FLIPS = 5
# Levels that typically last longer than this are changes, however often they come back.
MAX_STAY = 12


def modes(values: Floats, scaled: Floats) -> list[tuple[float, ...]]:
    """The levels that each row flips between: the clusters that empty valleys keep apart."""
    ordered, sizes = np.sort(scaled), rows.count(scaled)
    crowd = np.maximum(np.ceil(MIN_SHARE * sizes).astype(int), MIN_FLIPS) - 1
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
    # Neighbouring positions see the same valley, and the first of them is enough.
    valleys[:, 1:] &= ~valleys[:, :-1]
    row, place = np.nonzero(valleys)
    borders = (low[row, place] + high[row, place]) / 2
    clusters = np.zeros(scaled.shape, dtype=np.intp)
    for nth in range(np.bincount(row).max(initial=0)):
        own = np.arange(len(row)) - np.searchsorted(row, row) == nth
        clusters[row[own]] += scaled[row[own]] > borders[own, None]
    moves = (clusters[:, 1:] != clusters[:, :-1]) & ~np.isnan(scaled[:, 1:])
    flipping = np.flatnonzero(moves.sum(axis=1) >= MIN_FLIPS)
    for cluster in range(clusters.max() + 1 if len(flipping) else 0):
        members = np.where(clusters[flipping] == cluster, values[flipping], np.nan)
        crowded = rows.count(members) > crowd[flipping]
        levels = rows.median(members[crowded]).tolist()
        for at, level in zip(flipping[crowded].tolist(), levels, strict=True):
            found[at] += (level,)
    return [levels if len(levels) > 1 else () for levels in found]


def flips(starts: Sequence[int], levels: Sequence[float]) -> list[range]:
    """Runs of one row's segments that only go back and forth between the same two levels."""
    runs = []
    first = 0
    for at in range(2, len(levels) + 1):
        if at < len(levels):
            returned = abs(levels[at] - levels[at - 2]) < abs(levels[at] - levels[at - 1]) / 4
            if returned and starts[at] - starts[at - 1] <= 2 * MAX_STAY:
                continue
        steps = at - 1 - first
        if steps >= MIN_FLIPS and starts[at - 1] - starts[first + 1] <= MAX_STAY * (steps - 1):
            runs.append(range(first, at))
        first = at - 1
    return runs
