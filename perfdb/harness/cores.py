"""Keeping both sides of an experiment on one core. Two cores rarely run at the same speed."""

import ctypes
import os
import sys
from collections.abc import Callable
from time import process_time, thread_time
from typing import NamedTuple

from perfdb.harness.timing import Block


class Habits(NamedTuple):
    threaded: bool
    """Other threads of the process do some of the work."""
    pinnable: bool
    """This thread computes throughout. A helper that it waited for would share its one core."""


def habits(time_block: Callable[[], Block]) -> Habits:
    own, whole = thread_time(), process_time()
    block = time_block()
    threaded = thread_time() - own < 0.95 * (process_time() - whole)
    computes = block.cpu > 0.8 * (block.wall - block.queued)
    return Habits(threaded, computes and not threaded and sys.platform == "linux")


def pin(core: int | None) -> tuple[int, Callable[[], None]]:
    """Hold this thread on the core, or on its present one. Gives the core, and the way back."""
    allowed = os.sched_getaffinity(0)
    chosen: int = ctypes.CDLL(None).sched_getcpu() if core is None else core
    if chosen in allowed:
        os.sched_setaffinity(0, {chosen})
    return chosen, lambda: os.sched_setaffinity(0, allowed)
