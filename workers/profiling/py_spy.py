"""py-spy, attached to one Python process. It works from outside, on any version of CPython."""

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import psutil

from perfdb.formats.folded_stacks import Stacks, read_folded
from perfdb.measure.errors import InvalidInput, PerfdbError
from workers.processes.supervisor import POLL_SECONDS, Supervisor

SAMPLES_PER_SECOND = 500
NOT_INSTALLED = "py-spy is not installed beside perfdb"
REFUSED = "this host does not let py-spy read another process (ptrace)"
UNREADABLE = "py-spy cannot read this Python interpreter"


class NoProfile(PerfdbError):
    """The message is safe in public. `details` may hold paths and a command's output."""

    def __init__(self, reason: str, details: str = "") -> None:
        super().__init__(reason)
        self.details = details


@contextlib.contextmanager
def sampling(pid: int, supervisor: Supervisor) -> Iterator[Stacks]:
    """The stacks, which are filled in as the block ends. Threads that wait are sampled too."""
    _check_descendant(pid)
    stacks: Stacks = {}
    with tempfile.TemporaryDirectory(prefix="perfdb-") as folder:
        output, said = Path(folder, "stacks"), Path(folder, "said")
        options = ["--format=raw", "--full-filenames", "--idle", f"--rate={SAMPLES_PER_SECOND}"]
        # It needs no watchdog, as it ends with the process that it samples.
        with said.open("wb") as log:
            spy = subprocess.Popen(
                [program(), "record", *options, f"--pid={pid}", f"--output={output}"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={},
            )
        try:
            while b"Sampling process" not in said.read_bytes():
                if _has_ended(spy, POLL_SECONDS / 20, supervisor):
                    raise _failure(said.read_text(errors="replace"))
            yield stacks
            spy.send_signal(signal.SIGINT)
            while not _has_ended(spy, POLL_SECONDS, supervisor):
                pass
        finally:
            spy.kill()
            spy.wait()
        # A process that ended at once has left no samples.
        with contextlib.suppress(OSError, InvalidInput):
            stacks |= read_folded(output)


def program() -> Path:
    """It is beside perfdb's own command, in a folder that need not be on the PATH."""
    with contextlib.suppress(metadata.PackageNotFoundError):
        for file in metadata.files("py-spy") or ():
            if file.name == "py-spy" and os.access(path := Path(file.locate()), os.X_OK):
                return path
    raise NoProfile(NOT_INSTALLED)


def _check_descendant(pid: int) -> None:
    """In a container of the suite's own, a process has another id than it has here."""
    with contextlib.suppress(psutil.Error):
        if psutil.Process() in psutil.Process(pid).parents():
            return
    raise NoProfile("the Python process is out of py-spy’s reach")


def _has_ended(spy: subprocess.Popen[bytes], seconds: float, supervisor: Supervisor) -> bool:
    supervisor.check()
    with contextlib.suppress(subprocess.TimeoutExpired):
        spy.wait(seconds)
    return spy.returncode is not None


def _failure(said: str) -> NoProfile:
    refused = any(words in said.lower() for words in ("permission", "permitted", "requires root"))
    return NoProfile(REFUSED if refused else UNREADABLE, said.strip())
