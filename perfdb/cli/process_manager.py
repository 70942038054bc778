"""Starts the child processes of `perfdb up`, restarts those that die, and stops them on exit."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from perfdb.measure.errors import PerfdbError

PR_SET_PDEATHSIG = 1
STOP_SECONDS = 4
# A child that dies this often, each time this soon after its start, will never work.
MAX_QUICK_EXITS, QUICK_SECONDS = 5, 10


def _die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


@dataclass
class ManagedProcess:
    arguments: Sequence[str]
    variables: Mapping[str, str]
    quick_exits: int = 0
    started: float = 0.0
    process: subprocess.Popen[bytes] = field(init=False)

    def start(self) -> None:
        self.started = time.monotonic()
        # A session of its own keeps Ctrl-C from reaching it, so that the stop is an orderly one.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "perfdb", *self.arguments],
            env={**os.environ, **self.variables},
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=_die_with_parent,
        )

    def kill_group(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class ProcessManager:
    """From entry, Ctrl-C, SIGTERM and SIGHUP only set `stopping`. Exit stops every child."""

    def __init__(self) -> None:
        self.processes: list[ManagedProcess] = []
        self.stopping = False

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._ask_to_stop)
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
            signal.signal(signal.SIGHUP, self._ask_to_stop)
        return self

    def __exit__(self, *_: object) -> None:
        # The web server starts first and stops last, so that a worker can hand its job back.
        for wave in (self.processes[1:], self.processes[:1]):
            for child in wave:
                child.process.terminate()
            deadline = time.monotonic() + STOP_SECONDS
            for child in wave:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.process.wait(max(deadline - time.monotonic(), 0))
                child.kill_group()

    def start(self, *arguments: str, **variables: str) -> None:
        child = ManagedProcess(arguments, variables)
        child.start()
        self.processes.append(child)

    def restart_dead(self, seconds: float = 0.2) -> None:
        """Wait a moment, then start again whichever child has died."""
        time.sleep(seconds)
        for child in self.processes:
            if self.stopping or (status := child.process.poll()) is None:
                continue
            child.kill_group()
            quick = time.monotonic() - child.started < QUICK_SECONDS
            child.quick_exits = child.quick_exits + 1 if quick else 0
            name = " ".join(child.arguments[:2])
            if child.quick_exits >= MAX_QUICK_EXITS:
                raise PerfdbError(f"`perfdb {name}` keeps failing; its messages are above")
            print(f"`perfdb {name}` ended with status {status}; restarting it", file=sys.stderr)
            child.start()

    def _ask_to_stop(self, number: int, frame: object) -> None:
        self.stopping = True
