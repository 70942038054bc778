"""Two processes take turns at short blocks of calls, so that a busy host slows both alike."""

import math
import time
from collections.abc import Callable, Sequence
from statistics import median

from perfdb.harness.timing import Block
from workers.experiments.pair import shuffled

BLOCK_SECONDS, WARM_UP_SECONDS = 0.004, 0.03
# The cases are timed for a tenth as long as the processes took to start, each within these limits.
# Fresh processes differ by more than a longer round would resolve.
MIN_SECONDS, MAX_SECONDS = 0.1, 1.0
MAX_STRETCH = 6
MIN_PAIRS, MAX_PAIRS = 3, 200


def seconds_per_case(start_up: float, cases: int) -> float:
    return min(max(start_up / 10 / max(cases, 1), MIN_SECONDS), MAX_SECONDS)


def take_turns(
    time_block: Callable[[int], Block | None], seconds: float, max_pairs: int = MAX_PAIRS
) -> list[list[Block]]:
    """Each side's blocks, in pairs. `time_block` times one side, and gives None if that fails."""
    blocks: list[list[Block]] = [[], []]
    # A busy host stretches the round, so that it does not shrink to a few disturbed blocks.
    deadline = time.monotonic() + MAX_STRETCH * seconds
    for done in range(max(1, max_pairs)):
        spent = sum(map(wall_less_wait, blocks[0] + blocks[1]))
        if done >= MIN_PAIRS and (spent > seconds or time.monotonic() > deadline):
            break
        for side in shuffled():
            if (block := time_block(side)) is None:
                return [[], []]
            blocks[side].append(block)
    return blocks


def seconds_per_call(blocks: list[list[Block]], in_background: bool) -> tuple[float, float]:
    """Old and new. Work `in_background`, by other threads or a GPU, goes on while a process waits
    for a core, and then that wait is not taken off."""
    # The level stays as a suite's run would measure it, so that it compares with a history.
    level = median(block.wall / block.calls for block in blocks[0])
    old, new = ([b.wall if in_background else wall_less_wait(b) for b in side] for side in blocks)
    return level, level * paired_ratio(old, new)


def wall_less_wait(block: Block) -> float:
    """Wall time minus the time spent waiting for a core that other processes held."""
    return max(block.wall - block.queued, min(block.cpu, block.wall))


def paired_ratio(old: Sequence[float], new: Sequence[float]) -> float:
    pairs = zip(old, new, strict=True)
    return math.exp(median(math.log(max(b, 1e-9) / max(a, 1e-9)) for a, b in pairs))
