"""Feeds a history to the detector point by point, as the service receives it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from perfdb.stats.detection import Change, Tail, detect_tails, rewind
from perfdb.stats.matching import Span, match

# Tails are analysed this many at a time, which is quicker than singly and bounds the memory.
BATCH = 500


@dataclass(frozen=True, slots=True)
class Announcement:
    """A change as it was first described, when the newest point was `seen_at`."""

    change: Change
    seen_at: int


def replay(values: NDArray[np.float64]) -> list[Announcement]:
    """Every change that would have been announced, including those withdrawn later."""
    announcements = []
    known: list[Span] = []
    for newest, changes in enumerate(_findings(values)):
        if not changes:
            continue
        found = [Span(c.after > c.before, c.earliest, c.latest) for c in changes]
        matches = match(known, found)
        for position, change in enumerate(changes):
            if position in matches:
                known[matches[position]] = found[position]
            else:
                known.append(found[position])
                announcements.append(Announcement(change, newest))
    return announcements


def _findings(values: NDArray[np.float64]) -> Iterator[list[Change]]:
    for first in range(0, len(values), BATCH):
        tails = []
        for newest in range(first, min(first + BATCH, len(values))):
            window = rewind(newest)
            tails.append(Tail(values[window.start : newest + 1], window))
        for analysis in detect_tails(tails):
            yield analysis.changes
