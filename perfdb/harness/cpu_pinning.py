"""Pins both sides of an experiment to one core. Two cores rarely run at the same speed."""

import ctypes
import os
import sys
from collections.abc import Callable
from time import process_time, thread_time
from typing import NamedTuple

from perfdb.harness.timing import Block


class ThreadingProfile(NamedTuple):
    threaded: bool
    """Other threads of the process do some of the work."""
    pinnable: bool
    """Single-threaded and CPU-bound, so that pinning it to one core does not slow it."""


def threading_profile(time_block: Callable[[], Block]) -> ThreadingProfile:
    own, whole = thread_time(), process_time()
    block = time_block()
    threaded = thread_time() - own < 0.95 * (process_time() - whole)
    computes = block.cpu > 0.8 * (block.wall - block.queued)
    return ThreadingProfile(threaded, computes and not threaded and sys.platform == "linux")


def pin(core: int | None) -> tuple[int, Callable[[], None]]:
    """Pin this thread to the core, or its current one. Returns the core and an undo function."""
    allowed = os.sched_getaffinity(0)
    chosen: int = ctypes.CDLL(None).sched_getcpu() if core is None else core
    if chosen in allowed:
        os.sched_setaffinity(0, {chosen})
    return chosen, lambda: os.sched_setaffinity(0, allowed)
