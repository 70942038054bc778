"""Finds the changes in a series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

BLOCK = 128
BEHIND = 64
AHEAD = 32


@dataclass(frozen=True, slots=True)
class Change:
    index: int
    earliest: int
    latest: int
    before: float
    after: float
    low: float
    high: float
    kind: Literal["step", "drift"]
    reason: str


@dataclass(frozen=True, slots=True)
class Analysis:
    changes: list[Change]
    level: float
    noise: float
    detectable: float | None
    modes: tuple[float, ...]
    note: str


@dataclass(frozen=True, slots=True)
class Window:
    start: int
    settled: int


@dataclass(frozen=True, slots=True)
class Tail:
    values: NDArray[np.float64]
    window: Window


def rewind(first_new: int) -> Window:
    settled = max(first_new - AHEAD, 0) // BLOCK * BLOCK
    return Window(max(settled - BEHIND, 0), settled)


def detect(values: ArrayLike) -> Analysis:
    return detect_tails([Tail(np.asarray(values, dtype=float), rewind(0))])[0]


def detect_tails(tails: Sequence[Tail]) -> list[Analysis]:
    return [_analyse(tail) for tail in tails]


def _analyse(tail: Tail) -> Analysis:
    values, start = np.asarray(tail.values, dtype=float), tail.window.start
    if len(values) < 8:
        level = float(np.median(values)) if len(values) else 0.0
        return Analysis([], level, 0.0, None, (), "not enough data yet")
    changes = []
    for own in range(tail.window.settled, start + len(values), BLOCK):
        first = max(own - BEHIND, 0)
        block = values[first - start : own + BLOCK + AHEAD - start]
        noise = float(np.median(np.abs(np.diff(block))))
        edges = [0, *_split(block, 0, len(block), noise), len(block)]
        levels = [float(np.median(part)) for part in np.split(block, edges[1:-1])]
        for edge, before, after in zip(edges[1:-1], levels, levels[1:], strict=False):
            if own <= (at := first + edge) < own + BLOCK and before != after:
                low, high = after - before - noise, after - before + noise
                changes.append(Change(at, at, at, before, after, low, high, "step", "a step"))
    return Analysis(changes, levels[-1], noise, 2 * noise, (), "")


def _split(values: NDArray[np.float64], first: int, end: int, noise: float) -> list[int]:
    part = values[first:end]
    if len(part) < 4 or np.ptp(part) == 0:
        return []
    left = np.arange(1, len(part))
    gain = np.abs(np.cumsum(part - part.mean())[:-1]) / np.sqrt(left * (1 - left / len(part)))
    best = int(gain.argmax()) + 1
    if gain[best - 1] <= 7 * noise or not 2 <= best <= len(part) - 2:
        return []
    at = first + best
    return [*_split(values, first, at, noise), at, *_split(values, at, end, noise)]
