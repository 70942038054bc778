"""Feeds a history to the detector point by point, as the service receives it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from perfdb.stats.detection import BATCH, LevelChange, Tail, detect_tails, rewind
from perfdb.stats.repeat_detections import Span, match


@dataclass(frozen=True, slots=True)
class Announcement:
    """A change as it was first described, when the newest point was `seen_at`."""

    change: LevelChange
    seen_at: int


def replay(values: NDArray[np.float64]) -> list[Announcement]:
    """Every change that would have been announced, including those withdrawn later."""
    announcements = []
    # Each change as it was last found.
    known: list[LevelChange] = []
    withdrawn: set[int] = set()
    for newest, changes in enumerate(_findings(values)):
        settled = rewind(newest).settled
        revisable = [at for at, old in enumerate(known) if at in withdrawn or old.index >= settled]
        matches = match([_span(known[at]) for at in revisable], [_span(c) for c in changes])
        withdrawn = set(revisable) - {revisable[position] for position in matches.values()}
        for position, change in enumerate(changes):
            if position in matches:
                known[revisable[matches[position]]] = change
            else:
                known.append(change)
                announcements.append(Announcement(change, newest))
    return announcements


def _span(change: LevelChange) -> Span:
    return Span(change.after > change.before, change.earliest, change.latest)


def _findings(values: NDArray[np.float64]) -> Iterator[list[LevelChange]]:
    for first in range(0, len(values), BATCH):
        tails = []
        for newest in range(first, min(first + BATCH, len(values))):
            window = rewind(newest)
            tails.append(Tail(values[window.start : newest + 1], window))
        for analysis in detect_tails(tails):
            yield analysis.changes
