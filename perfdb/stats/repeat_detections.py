"""Tells a change that was found again from a new one, so that each is announced once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

# The estimate of where a change began may move by this many points as evidence arrives.
SLACK = 3


@dataclass(frozen=True, slots=True)
class Span:
    """A change's direction, and the range of indices in which its first point lies."""

    rising: bool
    earliest: int
    latest: int


def match(
    known: Sequence[Span],
    found: Sequence[Span],
    allowed: Callable[[int, int], bool] = lambda new, old: True,
    slack: int = SLACK,
) -> dict[int, int]:
    """Map positions in `found` to positions in `known`, one to one and nearest first.

    `allowed` is given a position in each, and can rule out a pair that is near enough.
    """
    pairs = []
    for new_position, new in enumerate(found):
        for old_position, old in enumerate(known):
            gap = max(new.earliest - old.latest, old.earliest - new.latest, 0)
            if new.rising == old.rising and gap <= slack and allowed(new_position, old_position):
                moved = abs(new.earliest - old.earliest) + abs(new.latest - old.latest)
                pairs.append((gap, moved, new_position, old_position))
    matches: dict[int, int] = {}
    taken = set()
    for _, _, new_position, old_position in sorted(pairs):
        if new_position not in matches and old_position not in taken:
            matches[new_position] = old_position
            taken.add(old_position)
    return matches
