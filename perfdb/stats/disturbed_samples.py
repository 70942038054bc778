"""Tells a measurement that was disturbed from one of slower code, by its samples.

Slower code slows every sample. A busy host slows some of them, and leaves the best where it was.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from perfdb.stats.rows import Floats


class Sampled(NamedTuple):
    value: float
    samples: Floats


def is_disturbed(result: Sampled, earlier: Sequence[Sampled], change: float) -> bool:
    """Whether most of a change, as a ratio, is missing from the result's best sample.

    `earlier` results show how far from its best sample the series' value usually is.
    """
    gaps = [_gap(each, change > 1) for each in earlier if _usable(each)]
    if not gaps or not _usable(result) or change <= 0:
        return False
    return bool(_gap(result, change > 1) - np.median(gaps) > abs(np.log(change)) / 2)


def _usable(result: Sampled) -> bool:
    return len(result.samples) > 1 and min(result.value, result.samples.min()) > 0


def _gap(result: Sampled, rising: bool) -> float:
    best = result.samples.min() if rising else result.samples.max()
    return float(abs(np.log(result.value) - np.log(best)))
