"""The order in which a range's revisions are measured. They are given by their place in it."""

from collections import deque
from collections.abc import Collection

import numpy as np

from perfdb.results.packing import Floats
from perfdb.stats import rows

# A jump that is looked into without the detector's word: its size, and in usual jumps.
MIN_JUMP = np.log(1.1)
MIN_USUAL_JUMPS = 4
# A stretch with this many revisions that do not build is left as a range.
MAX_FAILED = 3


def spread(total: int, count: int | None) -> list[int]:
    """`count` places, evenly spread: the newest, the oldest, and then each gap's middle."""
    places = np.unique(np.linspace(total - 1, 0, min(count or total, total)).round()).astype(int)
    order, gaps = [len(places) - 1, 0], deque([(0, len(places) - 1)])
    while gaps:
        low, high = gaps.popleft()
        if high - low > 1:
            order.append(middle := (low + high) // 2)
            gaps += [(middle, high), (low, middle)]
    return [int(places[index]) for index in dict.fromkeys(order)]


def middle_of(low: int, high: int, failed: Collection[int]) -> int | None:
    """The place to measure between two measured ones, if there is one."""
    untried = [place for place in range(low + 1, high) if place not in failed]
    if high - low - 1 - len(untried) >= MAX_FAILED:
        return None
    return min(untried, key=lambda place: abs(2 * place - low - high), default=None)


def jumps(values: Floats) -> list[int]:
    """Each column after which a row's next two values all lie far from its last two.

    The detector needs eight points, and two on each side of a step. So it cannot see a step in a
    short history, or one in the first or last gap."""
    logs = np.log(np.where(values > 0, values, np.nan))
    if logs.shape[1] < 3 or not len(logs):
        return []
    usual = rows.zeroed(rows.median(np.abs(np.diff(logs))))
    limit = np.maximum(MIN_USUAL_JUMPS * usual, MIN_JUMP)[:, None]
    padded = np.pad(logs, ((0, 0), (1, 1)), mode="edge")
    lows, highs = (pick(padded[:, :-1], padded[:, 1:]) for pick in (np.minimum, np.maximum))
    apart = np.maximum(lows[:, 2:] - highs[:, :-2], lows[:, :-2] - highs[:, 2:])
    return list(np.flatnonzero((apart > limit).any(axis=0)).tolist())
