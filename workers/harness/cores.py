"""Keeping both sides of an experiment on one core. Two cores rarely run at the same speed."""

import ctypes
import os
import sys
from collections.abc import Callable
from time import process_time, thread_time

from workers.harness.timing import Block


def works_alone(time_block: Callable[[], Block]) -> bool:
    """Whether this thread does all of the work. Any that it starts would share its one core."""
    if sys.platform != "linux":
        return False
    own, whole = thread_time(), process_time()
    block = time_block()
    own, whole = thread_time() - own, process_time() - whole
    return own > 0.95 * whole and block.cpu > 0.8 * (block.wall - block.queued)


def pin(core: int | None) -> tuple[int, Callable[[], None]]:
    """Hold this thread on the core, or on its present one. Gives the core, and the way back."""
    allowed = os.sched_getaffinity(0)
    chosen: int = ctypes.CDLL(None).sched_getcpu() if core is None else core
    if chosen in allowed:
        os.sched_setaffinity(0, {chosen})
    return chosen, lambda: os.sched_setaffinity(0, allowed)
