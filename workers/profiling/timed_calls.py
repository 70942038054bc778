"""Samples the calls that perfdb makes itself: of a harness case, or of a pytest benchmark."""

import contextlib
import math
import os
import time
from collections import defaultdict
from collections.abc import Callable

from perfdb.formats.folded_stacks import Frame, Stacks
from perfdb.harness.timing import Block
from workers.experiments.pair import TargetPair
from workers.experiments.pytest_session import BRIEF, LeftBenchmark, start_session
from workers.processes.supervisor import Supervisor
from workers.profiling.py_spy import SAMPLES_PER_SECOND, NoProfile, sampling
from workers.running.harness_process import HarnessProcess

BLOCK_SECONDS = 0.1
# The function that holds each timed loop, and the end of its file's path.
HARNESS_LOOP = ("_time_loop", "/perfdb/harness/timing.py")
PLUGIN_LOOP = ("time", "/perfdb_pytest.py")
PYTEST_BENCHMARK_LOOP = ("runner", "/pytest_benchmark/fixture.py")
NATIVE = Frame("[native code]")


def sample_case(
    child: HarnessProcess, supervisor: Supervisor, samples: int, deadline: float, max_calls: float
) -> Stacks:
    """The case is set up, and warm."""
    with sampling(child.allow_profiler(), supervisor) as stacks:
        _keep_calling(child.time, samples, deadline, max_calls)
    return _below(HARNESS_LOOP, stacks)


def sample_test(
    pair: TargetPair, side: int, test: str, samples: int, deadline: float
) -> Stacks | None:
    """None if the command runs no pytest session with this benchmark."""
    total: Stacks = defaultdict(float)
    while True:
        began = time.monotonic()
        if (found := _sample_session(pair, side, test, samples, deadline)) is None:
            return total or None
        for stack, count in found.items():
            total[stack] += count
        # A test that makes its own calls can end within a few samples, so it is run again.
        if sum(total.values()) >= samples / 2 or 2 * time.monotonic() - began > deadline:
            return total


def _sample_session(
    pair: TargetPair, side: int, test: str, samples: int, deadline: float
) -> Stacks | None:
    with start_session(pair, side, {"PERFDB_PROFILER": str(os.getpid())}, [test]) as session:
        if test not in session.benchmarks:
            return None
        session.choose([test], BRIEF)
        with sampling(session.pid, pair.supervisor) as stacks:
            session.resume()
            # With `pedantic` or a timer of its own, the test makes its own calls and ends.
            loop = PLUGIN_LOOP if session.stop == "timing" else PYTEST_BENCHMARK_LOOP
            with contextlib.suppress(LeftBenchmark):
                if session.stop == "timing":
                    _keep_calling(session.time, samples, deadline)
        # So that its fixtures clean up.
        session.finish()
        session.invocation.wait()
        if test in session.errors:
            raise NoProfile("the benchmark failed while it was profiled", session.errors[test])
    return _below(loop, stacks)


def _keep_calling(
    time_block: Callable[[int], Block], samples: int, deadline: float, max_calls: float = math.inf
) -> None:
    # py-spy falls behind its rate on deep stacks, and on a busy host.
    calls, spent, enough = 1, 0.0, 2 * samples / SAMPLES_PER_SECOND
    while calls > 0:
        wall = max(time_block(calls).wall, 1e-9)
        spent, max_calls = spent + wall, max_calls - calls
        if spent > enough or time.monotonic() + wall > deadline:
            return
        calls = int(min(max(1, calls * BLOCK_SECONDS / wall), calls * 10, max_calls))


def _below(loop: tuple[str, str], stacks: Stacks) -> Stacks:
    """What the timed loop called. Other threads, set-up and waiting for orders are left out."""
    function, file = loop
    found: Stacks = defaultdict(float)
    for stack, count in stacks.items():
        for depth, frame in enumerate(stack):
            if frame.file.endswith(file) and frame.function.rpartition(".")[2] == function:
                called = tuple(each for each in stack[depth:] if not each.file.endswith(file))
                found[called or (NATIVE,)] += count
                break
    return found
