"""How much to measure: warming up, sizing blocks and taking samples in one process."""

import math
from collections.abc import Callable

from msgspec import Struct

from perfdb.harness.timing import Block
from perfdb.measure.job_specs import Size

# Untimed calls also count towards a case's `max_calls`: checks, memory and a profile.
UNTIMED_CALLS = 8


class SamplingPlan(Struct, frozen=True):
    """Each of `processes` takes `blocks` samples, or as few as `min_blocks` after `seconds`."""

    processes: int
    warm_up: float
    block: float
    blocks: int
    min_blocks: int
    seconds: float


PLANS: dict[Size, SamplingPlan] = {
    "smoke": SamplingPlan(
        processes=1, warm_up=0.03, block=0.01, blocks=20, min_blocks=5, seconds=0.3
    ),
    "nightly": SamplingPlan(
        processes=3, warm_up=0.08, block=0.02, blocks=12, min_blocks=3, seconds=0.8
    ),
}


def warm_up(
    time: Callable[[int], Block], seconds: float, block: float, max_block: float = math.inf
) -> int:
    """Call for `seconds` or more, and give the number of calls that fills a block.

    No block exceeds `max_block` calls, and the warm-up makes fewer than four times as many.
    """
    calls, made, spent, fastest = 1, 0, 0.0, math.inf
    while True:
        wall = time(calls).wall
        made, spent = made + calls, spent + wall
        # The fastest rate seen: a block that lost its core must not make the rest too short.
        fastest = min(fastest, max(wall, 1e-9) / calls)
        wanted = int(max(1, min(math.ceil(block / fastest), max_block)))
        # The first call may compile or fill caches, so a slow one says nothing yet.
        if (made > 1 and spent >= seconds and calls * 2 >= wanted) or made >= 3 * max_block:
            return wanted
        calls = min(wanted, calls * 10)


def sample(
    time: Callable[[int], Block], plan: SamplingPlan, max_calls: int | None = None
) -> list[Block]:
    allowed = math.inf if max_calls is None else max_calls - UNTIMED_CALLS
    max_block = allowed if max_calls is None else max(1, allowed // (plan.blocks + 4))
    calls = warm_up(time, plan.warm_up, plan.block, max_block)
    count = int(min(plan.blocks, allowed - 4 * calls))
    blocks: list[Block] = []
    while len(blocks) < count:
        blocks.append(time(calls))
        if len(blocks) >= plan.min_blocks and sum(block.wall for block in blocks) > plan.seconds:
            break
    return blocks
