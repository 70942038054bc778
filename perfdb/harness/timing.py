"""The timed loop."""

import gc
import itertools
from collections.abc import Callable
from pathlib import Path
from time import perf_counter, process_time
from typing import NamedTuple

from perfdb.harness.cases import Work


class Block(NamedTuple):
    """Seconds for a whole block. `queued` is how long the thread was ready but had no core."""

    calls: int
    wall: float
    cpu: float
    queued: float


def time_block(work: Work, calls: int, synchronize: Callable[[], None] = lambda: None) -> Block:
    """Time consecutive calls, with the collector off as in `timeit`."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        if work.before is None:
            return _time_loop(work.call, calls, synchronize)
        singles = [_time_prepared(work.call, work.before(), synchronize) for _ in range(calls)]
        _, wall, cpu, queued = map(sum, zip(*singles, strict=True))
        return Block(calls, wall, cpu, queued)
    finally:
        if collecting:
            gc.enable()


def _time_prepared(
    call: Callable[[object], object], argument: object, synchronize: Callable[[], None]
) -> Block:
    return _time_loop(lambda: call(argument), 1, synchronize)


def _time_loop(call: Callable[[], object], calls: int, synchronize: Callable[[], None]) -> Block:
    repeats = itertools.repeat(None, calls)
    synchronize()
    queued = _seconds_queued()
    cpu = process_time()
    start = perf_counter()
    for _ in repeats:
        call()
    synchronize()
    wall = perf_counter() - start
    cpu = process_time() - cpu
    return Block(calls, wall, cpu, _seconds_queued() - queued)


def _seconds_queued() -> float:
    try:
        return int(Path("/proc/thread-self/schedstat").read_bytes().split()[1]) / 1e9
    except OSError:
        return 0.0
