"""One measurement at a time on a host, across all of its workers."""

import contextlib
import fcntl
import os
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from perfdb.measure.errors import InvalidInput, PerfdbError
from workers.processes.supervisor import POLL_SECONDS, Stopped

# Not TMPDIR, which differs from user to user and from job to job.
DEFAULT_FOLDER = "/tmp"
CORE_LIST = re.compile(r"\d{1,5}(-\d{1,5})?(,\d{1,5}(-\d{1,5})?)*")


@dataclass(frozen=True)
class HostLock:
    """With `cores`, a job books only those and the worker's `cards`, and else the whole host."""

    cores: Sequence[int] = ()
    cards: Sequence[str] = ()

    @contextlib.contextmanager
    def held(self, stop: threading.Event) -> Iterator[None]:
        """Raises Stopped if `stop` is set while it waits."""
        parts = [*(f"core-{core}" for core in sorted(self.cores)), *sorted(self.cards)]
        wanted = {"host": fcntl.LOCK_SH if self.cores else fcntl.LOCK_EX}
        wanted |= dict.fromkeys(parts if self.cores else (), fcntl.LOCK_EX)
        with contextlib.ExitStack() as stack:
            for name, mode in wanted.items():
                # Whoever waits holds the queue, so a worker that has just finished cannot jump it.
                with _locked(f"{name}-queue", fcntl.LOCK_EX, stop):
                    stack.enter_context(_locked(name, mode, stop))
            yield


def restrict_to_cores(listed: str) -> list[int]:
    """Keep this process and all that it starts on cores written as in `taskset`: `0-3,8`."""
    if not CORE_LIST.fullmatch(listed := listed.replace(" ", "")):
        raise InvalidInput("write them like 0-3,8", "--cores")
    ranges = [[int(end) for end in part.split("-")] for part in listed.split(",")]
    cores = {core for ends in ranges for core in range(ends[0], ends[-1] + 1)}
    if not cores or cores - os.sched_getaffinity(0):
        allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))))
        raise InvalidInput(
            f"choose among the cores that this process may use: {allowed}", "--cores"
        )
    os.sched_setaffinity(0, cores)
    return sorted(cores)


@contextlib.contextmanager
def _locked(name: str, mode: int, stop: threading.Event) -> Iterator[None]:
    path = Path(os.environ.get("PERFDB_LOCKS") or DEFAULT_FOLDER, f"perfdb-{name}.lock")
    try:
        # In /tmp, opening another user's file with O_CREAT is refused. Reading is enough to lock.
        with contextlib.suppress(FileExistsError):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(exist_ok=False)
            path.chmod(0o644)
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    except OSError as error:
        raise PerfdbError(f"cannot use {path}: {error.strerror}; set PERFDB_LOCKS") from None
    try:
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
                break
            if stop.wait(POLL_SECONDS):
                raise Stopped
        yield
    finally:
        os.close(descriptor)
