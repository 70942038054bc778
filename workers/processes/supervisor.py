"""One job's processes, under its stop signal and its time limit."""

import contextlib
import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Self

from perfdb.measure.errors import PerfdbError
from perfdb.measure.worker_protocol import Login
from workers.processes.log import Log

WATCHDOG = Path(__file__).with_name("watchdog.py")
POLL_SECONDS = 0.1


class Stopped(Exception):
    """The job was told to stop, and its processes are gone."""


class OutOfTime(PerfdbError):
    """The job has used up its time."""


class CommandFailed(PerfdbError):
    """A command ended badly. The message has the tail of its output."""


class Process:
    """A command under a watchdog, which kills its descendants however it or the worker ends."""

    def __init__(
        self,
        command: Sequence[str | Path],
        variables: Mapping[str, str],
        folder: Path | None,
        stdout: IO[bytes],
        stderr: IO[bytes],
        passed: int = -1,
    ) -> None:
        watched, held = os.pipe()
        self._parent_pipe = os.fdopen(held, "wb")
        try:
            self._watchdog = subprocess.Popen(
                [sys.executable, "-I", "-S", WATCHDOG, str(watched), str(passed), *command],
                cwd=folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                pass_fds=[fd for fd in (watched, passed) if fd >= 0],
                # Out of reach of a signal to the worker's group, so that it can clean up after.
                start_new_session=True,
            )
        except BaseException:
            self._parent_pipe.close()
            raise
        finally:
            os.close(watched)

    def wait(self, seconds: float) -> int | None:
        """The exit code, or None if the command is still running."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._watchdog.wait(seconds)
        return self._watchdog.returncode

    def dump_stacks(self) -> None:
        self._watchdog.send_signal(signal.SIGUSR1)
        self.wait(0.3)

    def kill(self) -> None:
        """Returns once the command and all its descendants are gone."""
        self._parent_pipe.close()
        # Also by signal: a fork of the worker may hold a copy of the pipe.
        self._watchdog.terminate()
        # A process stuck in a driver cannot die, and must not take the worker's thread with it.
        self.wait(30)


class Supervisor:
    """A `log` that is passed in stays open afterwards. `logins` are for git and pip alone."""

    def __init__(
        self,
        stop: threading.Event | None = None,
        timeout: float = math.inf,
        log: Log | None = None,
        logins: Sequence[Login] = (),
    ) -> None:
        self.log, self._owns_log, self.logins = log or Log(), log is None, logins
        self._stop = stop or threading.Event()
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._owns_log:
            self.log.file.close()

    @contextlib.contextmanager
    def limited_to(self, seconds: float) -> Iterator[None]:
        earlier = self._timeout, self._deadline
        self._timeout, self._deadline = seconds, min(self._deadline, time.monotonic() + seconds)
        try:
            yield
        finally:
            self._timeout, self._deadline = earlier

    def check(self) -> None:
        """Every wait calls this at least each POLL_SECONDS."""
        if self._stop.is_set():
            raise Stopped
        if time.monotonic() > self._deadline:
            raise OutOfTime(f"the job ran past its time limit of {self._timeout:g} s")

    def run(
        self,
        what: str,
        command: Sequence[str | Path],
        variables: Mapping[str, str],
        folder: Path | None = None,
        stdout: IO[bytes] | None = None,
    ) -> None:
        """Run a command to its end. `what` names it in errors."""
        since = self.log.mark()
        with self.start(command, variables, folder, stdout) as process:
            self.wait(what, process, since)

    @contextlib.contextmanager
    def start(
        self,
        command: Sequence[str | Path],
        variables: Mapping[str, str],
        folder: Path | None = None,
        stdout: IO[bytes] | None = None,
    ) -> Iterator[Process]:
        self.check()
        process = Process(command, variables, folder, stdout or self.log.file, self.log.file)
        try:
            yield process
        finally:
            process.kill()

    def wait(self, what: str, process: Process, since: int) -> None:
        """Raises CommandFailed, with the log from `since`, if the process ends badly."""
        try:
            while (code := process.wait(POLL_SECONDS)) is None:
                self.check()
        except OutOfTime as error:
            raise OutOfTime(self.log.explain(f"{what} did not finish: {error}", since)) from None
        if code != 0:
            raise CommandFailed(self.log.explain(f"{what} {describe_exit(code)}", since))

    def output(self, what: str, command: Sequence[str | Path], variables: Mapping[str, str]) -> str:
        with tempfile.TemporaryFile() as captured:
            self.run(what, command, variables, stdout=captured)
            captured.seek(0)
            return captured.read().decode(errors="replace")


def describe_exit(code: int) -> str:
    """Watchdogs, like shells, report death by signal N as 128 + N."""
    number = -code if code < 0 else code - 128
    if number == signal.SIGKILL:
        return "was killed by SIGKILL, most likely for running out of memory"
    if 0 < number < 32:
        return f"was killed by {signal.Signals(number).name}"
    return f"exited with code {code}"
