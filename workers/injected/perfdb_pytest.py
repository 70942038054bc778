"""A pytest plugin with which perfdb runs pytest-benchmark's tests one at a time, on two sides.

It stops before each test and in each `benchmark(...)` call, and says so in a line of JSON. While
it is stopped it answers commands. `workers/experiments/pytest_session.py` is the other end.
"""

from __future__ import annotations

import ctypes
import functools
import itertools
import json
import os
import socket
import sys
from pathlib import Path
from time import perf_counter, process_time, thread_time
from typing import Any, Callable, Iterator  # noqa: UP035

import pytest


def pytest_configure(config: pytest.Config) -> None:
    # Tests may start a pytest of their own, which must not load this.
    listed = os.environ.pop("PYTEST_PLUGINS", "").split(",")
    if others := [name for name in listed if name not in ("", __name__)]:
        os.environ["PYTEST_PLUGINS"] = ",".join(others)
    address = os.environ.pop("PERFDB_PYTEST_SOCKET", None)
    if address and "pytest_benchmark" in sys.modules:
        config.pluginmanager.register(Stepper(address))


class Stepper:
    def __init__(self, address: str) -> None:
        self.address = address
        self.stream: Any = None
        self.errors: dict[str, str] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        items = {item.nodeid: item for item in session.items}
        benchmarks = [n for n, i in items.items() if "benchmark" in getattr(i, "fixturenames", ())]
        connection = socket.socket(socket.AF_UNIX)
        # Only a command's first session with benchmarks finds the socket. Others run as usual.
        if session.testsfailed or not benchmarks or connection.connect_ex(self.address):
            connection.close()
            return
        self.stream = connection.makefile("rw")
        connection.close()
        orders = self.stop("collected", tests=list(items), benchmarks=benchmarks, pid=os.getpid())
        session.items[:] = [items[name] for name in orders["tests"]]
        for item in session.items:
            own = getattr(item.get_closest_marker("benchmark"), "kwargs", {})
            item.add_marker(pytest.mark.benchmark(**{**own, **orders["options"]}), append=False)
        self.stop_in_benchmarks()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> None:
        if self.stream:
            self.stop("before", test=item.nodeid)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            self.errors.setdefault(report.nodeid, getattr(crash, "message", "it failed"))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_sessionfinish(self) -> Iterator[None]:
        if self.stream:
            self.stop("end", errors=self.errors)
        yield

    @pytest.hookimpl(tryfirst=True, optionalhook=True)
    def pytest_benchmark_generate_machine_info(self) -> dict[str, Any] | None:
        """Its own takes over a second, in every round."""
        return {} if self.stream else None

    def stop_in_benchmarks(self) -> None:
        fixture_class = sys.modules["pytest_benchmark.fixture"].BenchmarkFixture
        measure = fixture_class.__call__

        def measure_then_stop(fixture: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
            result = measure(fixture, function, *args, **kwargs)
            # A timer of the suite's own measures something else than the wall clock does.
            if not fixture.disabled and getattr(fixture, "_timer", None) is perf_counter:
                timer = BlockTimer(functools.partial(function, *args, **kwargs))
                try:
                    self.stop("timing", timer)
                finally:
                    timer.unpin()
            return result

        fixture_class.__call__ = measure_then_stop

    def stop(self, where: str, timer: BlockTimer | None = None, **facts: Any) -> Any:
        """Wait here, and return the arguments of the command `resume`."""
        answer: Any = {"stop": where, **facts}
        while True:
            self.stream.write(json.dumps(answer) + "\n")
            self.stream.flush()
            if not (line := self.stream.readline()):
                os._exit(2)
            command, arguments = json.loads(line)
            if command == "resume":
                return arguments
            answer = {"result": getattr(timer, command)(**arguments)}


class BlockTimer:
    """The commands of `perfdb.harness.timing` and `cpu_pinning`, which cannot be imported here."""

    def __init__(self, call: Callable[[], object]) -> None:
        self.call = call
        self.cores = os.sched_getaffinity(0) if sys.platform == "linux" else None

    def time(self, calls: int) -> tuple[int, float, float, float]:
        call, repeats = self.call, itertools.repeat(None, calls)
        queued, cpu, start = seconds_queued(), process_time(), perf_counter()
        for _ in repeats:
            call()
        wall = perf_counter() - start
        return calls, wall, process_time() - cpu, seconds_queued() - queued

    def threading_profile(self, calls: int) -> tuple[bool, bool]:
        own, whole = thread_time(), process_time()
        _, wall, cpu, queued = self.time(calls)
        threaded = thread_time() - own < 0.95 * (process_time() - whole)
        return threaded, bool(self.cores) and not threaded and cpu > 0.8 * (wall - queued)

    def pin(self, core: int | None) -> int:
        chosen: int = ctypes.CDLL(None).sched_getcpu() if core is None else core
        if chosen in (self.cores or ()):
            os.sched_setaffinity(0, {chosen})
        return chosen

    def unpin(self) -> None:
        if self.cores:
            os.sched_setaffinity(0, self.cores)


def seconds_queued() -> float:
    try:
        return int(Path("/proc/thread-self/schedstat").read_bytes().split()[1]) / 1e9
    except OSError:
        return 0.0
