"""Finds the steps and drifts in a series. docs/detection.md explains how.

A history is analysed in overlapping blocks that are anchored at index 0. So the outcome depends on
the data alone, and a new point only ever touches the last two blocks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import median

import numpy as np
from numpy.typing import ArrayLike, NDArray

from perfdb.stats import blocks, noise, rows
from perfdb.stats.blocks import Block
from perfdb.stats.detection_results import Analysis, LevelChange
from perfdb.stats.steps import MIN_POINTS

__all__ = ["Analysis", "LevelChange", "Tail", "Window", "detect", "detect_tails", "rewind"]

# Blocks are analysed this many at a time, which keeps their arrays small.
BATCH = 1024


@dataclass(frozen=True, slots=True)
class Window:
    """What a new analysis reads (from index `start`) and may revise (from index `settled`)."""

    start: int
    settled: int


@dataclass(frozen=True, slots=True)
class Tail:
    """The end of a history: `values` is `history[window.start:]`."""

    values: NDArray[np.float64]
    window: Window


@lru_cache(1024)
def rewind(first_new: int) -> Window:
    """The window to analyse when the points from `first_new` on are new, altered or gone."""
    settled = max(first_new - blocks.AHEAD, 0) // blocks.SIZE * blocks.SIZE
    return Window(max(settled - blocks.BEHIND, 0), settled)


def detect(values: ArrayLike) -> Analysis:
    """Analyse a whole history of finite values, oldest first."""
    return detect_tails([Tail(np.asarray(values, dtype=np.float64), rewind(0))])[0]


def detect_tails(tails: Sequence[Tail]) -> list[Analysis]:
    """What `detect` says of each whole history, less the changes before `window.settled`.

    Many tails at once take far less time each than one does alone.
    """
    queue = [(at, block) for at, tail in enumerate(tails) for block in _blocks(tail)]
    newest = dict(queue)
    # Blocks of like length share a batch, to waste little on padding.
    queue.sort(key=lambda item: len(item[1].values))
    changes: list[list[LevelChange]] = [[] for _ in tails]
    analyses: dict[int, Analysis] = {}
    for first in range(0, len(queue), BATCH):
        part = queue[first : first + BATCH]
        batch = blocks.Batch([block for _, block in part])
        for row in batch.changes:
            found = changes[part[row][0]]
            found += batch.own_changes(row)
        last = {row: at for row, (at, block) in enumerate(part) if block is newest[at]}
        for at, state in zip(last.values(), batch.states(list(last)), strict=True):
            analyses[at] = Analysis(changes[at], *state)
    for found in changes:
        found.sort(key=lambda change: change.index)
    return [analyses.get(at) or _too_short(tail.values) for at, tail in enumerate(tails)]


def _blocks(tail: Tail) -> list[Block]:
    offset = tail.window.start
    end = offset + len(tail.values)
    found = []
    for own in range(tail.window.settled, end if end >= MIN_POINTS else 0, blocks.SIZE):
        start, stop = max(own - blocks.BEHIND, 0), own + blocks.SIZE + blocks.AHEAD
        found.append(Block(tail.values[start - offset : stop - offset], start, own))
    return found


def _too_short(values: NDArray[np.float64]) -> Analysis:
    # Plain Python, as every series of a new project comes here with each of its first runs.
    points = [min(max(value, -rows.MAX_VALUE), rows.MAX_VALUE) for value in values.tolist() or [0]]
    level = float(median(points))
    sigma = median(abs(point - level) for point in points) / noise.MEDIAN_DISTANCE
    note = f"not enough data yet: {len(values)} of the {MIN_POINTS} runs that detection needs"
    return Analysis([], level, sigma, None, (), note)
