"""Compares two sides' stacks: the functions and lines that grew, and the tree for a flame graph.

Sample counts say nothing of a call's time, as a side may have made fewer calls or had a busier
host. So each side is taken as shares of its own samples, and the new side's are then scaled up.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Generic, NamedTuple, TypeVar

from perfdb.formats.folded_stacks import Frame, Stack, Stacks
from perfdb.measure import limits
from perfdb.measure.profiles import MAX_DEPTH, MAX_FRAMES, MAX_LISTED, FlameFrame, Growth
from workers.profiling.sources import Sources, moved_lines

Key = TypeVar("Key", bound=Hashable)

# A change counts if it is this many standard errors, this share of the old time, and this share
# of the largest change. The last keeps an error in the scale from marking every large function.
MIN_SIGMAS, MIN_CHANGE, MIN_OF_LARGEST = 2.5, 0.005, 0.1
MIN_FRAME_WIDTH = 0.002
MIN_ANCHOR_SHARE = 0.02
OUTER_FRAMES = 8
LEFT_OUT = Frame("…")


class Side(NamedTuple):
    """`stacks` are tidy, and hold at least one sample."""

    stacks: Stacks
    sources: Sources

    def owner(self, stack: Stack) -> int:
        """The innermost frame of the project, which answers for the libraries that it calls."""
        own = (n for n, frame in enumerate(stack) if frame.file in self.sources.own_files)
        return max(own, default=len(stack) - 1)


@dataclass
class Shares(Generic[Key]):
    """By key, shares of the old side's time, and the changes in them that are more than noise."""

    old: dict[Key, float]
    new: dict[Key, float]
    changes: dict[Key, float]

    def grown(self) -> list[Key]:
        grown = (key for key, change in self.changes.items() if change > 0)
        return sorted(grown, key=lambda key: -self.changes[key])[:MAX_LISTED]


class Difference:
    """`scale` is the new side's whole time over the old side's."""

    def __init__(self, old: Side, new: Side, scale: float) -> None:
        self._old, self._new, self._scale = old, new, scale
        self._samples = [sum(side.stacks.values()) for side in (old, new)]

    def functions(self) -> list[Growth]:
        shares = self._shares(_owning_function)
        return [_growth(shares, key, key.file) for key in shares.grown()]

    def lines(self) -> list[Growth]:
        old, new = self._old.sources, self._new.sources
        moved = cache(lambda file: moved_lines(old.lines(file), new.lines(file)))

        def line(side: Side, stack: Stack) -> list[Frame]:
            frame = stack[side.owner(stack)]
            if not frame.line or frame.file not in side.sources.own_files:
                return []
            number = moved(frame.file).get(frame.line) if side is self._old else frame.line
            return [frame._replace(line=number)] if number else []

        shares = self._shares(line)
        # An edit can move time between the lines of a function that is no slower for it.
        grown = self._shares(_owning_function).grown()
        return [
            _growth(shares, key, f"{key.file}:{key.line}", new.text(key.file, key.line))
            for key in shares.grown()
            if _function(key) in grown
        ]

    def frames(self) -> list[FlameFrame]:
        def own_paths(side: Side, stack: Stack) -> set[Stack]:
            path, owner = _path(stack), _function(stack[side.owner(stack)])
            depths = [n + 1 for n, frame in enumerate(path) if frame == owner]
            return {path, path[: max(depths, default=len(path))]}

        whole = self._shares(lambda _, stack: itertools.accumulate((f,) for f in _path(stack)))
        here = self._shares(own_paths).changes
        overall = self._shares(lambda side, stack: {path[-1] for path in own_paths(side, stack)})

        def growth(path: Stack) -> float:
            """A function that is only reached by another path than before has not grown."""
            changes = here.get(path, 0.0), overall.changes.get(path[-1], 0.0)
            return min(changes, key=abs) if math.prod(changes) > 0 else 0.0

        wide = [p for p, share in whole.new.items() if share >= MIN_FRAME_WIDTH * self._scale]
        kept = sorted(wide, key=lambda path: (-whole.new[path], len(path)))[:MAX_FRAMES]
        return [
            FlameFrame(
                _label(path[-1].function),
                len(path) - 1,
                round(whole.old.get(path, 0.0), 6),
                round(whole.new[path], 6),
                _label(path[-1].file),
                round(growth(path), 6),
            )
            for path in sorted(kept)
        ]

    def _shares(self, keys: Callable[[Side, Stack], Iterable[Key]]) -> Shares[Key]:
        old, new = (_sample_shares(side, keys) for side in (self._old, self._new))
        changes = {}
        for key in old | new:
            was, now = old.get(key, 0.0), new.get(key, 0.0)
            errors = map(_standard_error, (was, now), self._samples)
            noise = math.hypot(next(errors), self._scale * next(errors))
            if abs(change := now * self._scale - was) > max(MIN_SIGMAS * noise, MIN_CHANGE):
                changes[key] = change
        floor = MIN_OF_LARGEST * max(changes.values(), default=0.0)
        changes = {key: change for key, change in changes.items() if abs(change) >= floor}
        return Shares(old, {key: share * self._scale for key, share in new.items()}, changes)


def unchanged_scale(old: Side, new: Side) -> float | None:
    """The scale at which the functions that did not grow keep their time, if there are any.

    It is the same whether a tool runs for a fixed time or does fixed work."""
    was, now = (_sample_shares(side, _owning_function) for side in (old, new))
    anchors = sorted(
        (was[key] / share, share)
        for key, share in now.items()
        if was.get(key, 0.0) > max(share, MIN_ANCHOR_SHARE)
    )
    half = sum(weight for _, weight in anchors) / 2
    passed = itertools.accumulate(weight for _, weight in anchors)
    medians = (ratio for (ratio, _), total in zip(anchors, passed, strict=True) if total >= half)
    return next(medians, None)


def _sample_shares(side: Side, keys: Callable[[Side, Stack], Iterable[Key]]) -> dict[Key, float]:
    shares: dict[Key, float] = defaultdict(float)
    total = sum(side.stacks.values())
    for stack, count in side.stacks.items():
        for key in keys(side, stack):
            shares[key] += count / total
    return dict(shares)


def _standard_error(share: float, samples: float) -> float:
    return math.sqrt(max(share * (1 - share), 0.0) / samples)


def _function(frame: Frame) -> Frame:
    return Frame(frame.function, frame.file)


def _owning_function(side: Side, stack: Stack) -> list[Frame]:
    return [_function(stack[side.owner(stack)])]


def _path(stack: Stack) -> Stack:
    """A function that calls itself is one frame, and a very deep stack loses its middle."""
    path = tuple(frame for frame, _ in itertools.groupby(map(_function, stack)))
    if len(path) <= MAX_DEPTH:
        return path
    return (*path[:OUTER_FRAMES], LEFT_OUT, *path[OUTER_FRAMES + 1 - MAX_DEPTH :])


def _growth(shares: Shares[Frame], key: Frame, source: str, code: str = "") -> Growth:
    old, new = round(shares.old.get(key, 0.0), 6), round(shares.new[key], 6)
    return Growth(_label(key.function), old, new, _label(source), _label(code))


def _label(text: str) -> str:
    text = "".join(each if each.isprintable() else " " for each in text[: limits.LABEL_CHARS + 1])
    return text if len(text) <= limits.LABEL_CHARS else f"{text[: limits.LABEL_CHARS - 1]}…"
