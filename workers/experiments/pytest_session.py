"""One invocation of a command. If it runs pytest-benchmark, perfdb steps through its tests.

`workers/injected/perfdb_pytest.py` is the other end of the socket.
"""

import contextlib
import json
import socket
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from perfdb.harness.cpu_pinning import ThreadingProfile
from perfdb.harness.timing import Block
from workers.experiments.interleaved_blocks import BLOCK_SECONDS, seconds_per_call, take_turns
from workers.experiments.pair import TargetPair, shuffled
from workers.processes.supervisor import POLL_SECONDS, Supervisor
from workers.running.command_suites import Invocation, invoke
from workers.running.sampling import warm_up

# pytest-benchmark's own measurement comes first. It warms the code up, and is the result only where
# the sides cannot take turns: with `pedantic`, or a timer of the suite's own.
BRIEF = {"max_time": 0.01, "min_rounds": 1}
ALONE = {"max_time": 0.1}


class LeftBenchmark(Exception):
    """The timed function raised, or its process ended."""


class PytestSession:
    """`stop` is where pytest waits: `collected`, `before` a test, `timing` one, or at the `end`."""

    def __init__(
        self, invocation: Invocation, connection: socket.socket | None, supervisor: Supervisor
    ) -> None:
        self.invocation, self._connection, self._supervisor = invocation, connection, supervisor
        self._received = b""
        self.stop, self.test, self.pid = "end", "", 0
        self.tests: list[str] = []
        self.benchmarks: list[str] = []
        self.errors: dict[str, str] = {}
        if connection:
            connection.settimeout(POLL_SECONDS)
            self._receive()

    def choose(self, tests: Sequence[str], options: Mapping[str, float]) -> None:
        """Have it run those of these tests that it has, in this order."""
        if self.stop == "collected":
            own = set(self.tests)
            self._send("resume", tests=[test for test in tests if test in own], options=options)

    def resume(self) -> None:
        self._send("resume")

    def finish(self) -> None:
        """Let it run the remaining tests by itself, and write its results."""
        while self.stop != "end":
            self.resume()
        self.resume()

    def time(self, calls: int) -> Block:
        return Block(*self._ask("time", calls=calls))

    def threading_profile(self, calls: int) -> ThreadingProfile:
        return ThreadingProfile(*self._ask("threading_profile", calls=calls))

    def pin(self, core: int | None) -> int:
        return int(self._ask("pin", core=core))

    def _ask(self, command: str, **arguments: Any) -> Any:
        answer = self._send(command, **arguments)
        if "result" not in answer:
            raise LeftBenchmark
        return answer["result"]

    def _send(self, command: str, **arguments: Any) -> dict[str, Any]:
        if self._connection:
            with contextlib.suppress(OSError):
                self._connection.sendall(json.dumps([command, arguments]).encode() + b"\n")
        return self._receive() if self.stop != "end" else {}

    def _receive(self) -> dict[str, Any]:
        while self._connection and not self._received.endswith(b"\n"):
            try:
                chunk = self._connection.recv(1 << 16)
            except TimeoutError:
                self._supervisor.check()
                # A process that a test forked may hold the socket open.
                if not self.invocation.ended:
                    continue
                chunk = b""
            except OSError:
                chunk = b""
            self._received = self._received + chunk if chunk else b'{"stop": "end"}\n'
        message: dict[str, Any] = json.loads(self._received)
        self._received = b""
        for name in ("stop", "test", "tests", "benchmarks", "errors", "pid"):
            setattr(self, name, message.get(name, getattr(self, name)))
        return message


@contextlib.contextmanager
def start_session(
    pair: TargetPair, side: int, variables: Mapping[str, str], cases: Sequence[str] = ()
) -> Iterator[PytestSession]:
    """Returns once pytest has collected its tests or, for any other command, once it has ended."""
    with contextlib.ExitStack() as stack:
        address = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="perfdb-")), "s")
        connection = None
        with socket.socket(socket.AF_UNIX) as listener:
            # Without it, as in a folder whose path is too long, pytest runs like any command.
            with contextlib.suppress(OSError):
                listener.bind(str(address))
                listener.listen(1)
            listener.settimeout(POLL_SECONDS / 10)
            variables = {**variables, "PERFDB_PYTEST_SOCKET": str(address)}
            started = invoke(pair.targets[side], pair.options, pair.supervisor, variables, cases)
            invocation = stack.enter_context(started)
            while address.exists() and not (connection or invocation.ended):
                pair.supervisor.check()
                with contextlib.suppress(TimeoutError):
                    connection = stack.enter_context(listener.accept()[0])
        if connection is None:
            invocation.wait()
        yield PytestSession(invocation, connection, pair.supervisor)


def run_in_step(
    sessions: list[PytestSession], tests: Sequence[str], seconds: float
) -> dict[str, tuple[float, float]]:
    """Run each test on both sides before the next. Gives the benchmarks' old and new times."""
    times = {}
    for side in shuffled():
        sessions[side].choose(tests, BRIEF)
    for test in tests:
        present = [sessions[side] for side in shuffled() if sessions[side].test == test]
        for session in (each for each in present if each.stop == "before"):
            session.resume()
        if all(session.stop == "timing" for session in sessions):
            with contextlib.suppress(LeftBenchmark):
                times[test] = _time_in_turns(sessions, seconds)
        for session in present:
            while session.stop == "timing":
                session.resume()
    return times


def _time_in_turns(sessions: list[PytestSession], seconds: float) -> tuple[float, float]:
    first, second = (sessions[side] for side in shuffled())
    # Equal blocks, so that the cold start of each weighs the same on both sides.
    calls = min(warm_up(session.time, 0, BLOCK_SECONDS) for session in (first, second))
    profiles = [session.threading_profile(calls) for session in (first, second)]
    if all(each.pinnable for each in profiles):
        second.pin(first.pin(None))
    blocks = take_turns(lambda side: sessions[side].time(calls), seconds)
    return seconds_per_call(blocks, any(each.threaded for each in profiles))
