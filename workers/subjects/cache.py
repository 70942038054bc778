"""Folders that are made once, shared by jobs, and removed when long unused."""

import contextlib
import fcntl
import hashlib
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from workers.processes.supervisor import POLL_SECONDS, Supervisor


def key_of(*parts: object) -> str:
    """A folder name for these parts, which are often users' text."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


@contextlib.contextmanager
def locked(path: Path, supervisor: Supervisor, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Hold a lock file. The kernel frees it if the worker dies; filelock has no shared mode."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        while True:
            try:
                fcntl.flock(file, mode | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                supervisor.check()
                time.sleep(POLL_SECONDS)
        yield


@contextlib.contextmanager
def cached(
    folder: Path, make: Callable[[Path], None], keep: int, supervisor: Supervisor
) -> Iterator[Path]:
    """Use `folder`, calling `make` unless it was completed before.

    It is made in place, because builds and environments record their own path. Of it and its
    siblings, the `keep` last used stay, and so does any that a job is using.
    """
    ready = folder.with_suffix(".ready")
    with locked(folder.with_suffix(".use"), supervisor, fcntl.LOCK_SH):
        with locked(folder.with_suffix(".make"), supervisor):
            if not (ready.exists() and folder.is_dir()):
                _remove(folder)
                try:
                    make(folder)
                except BaseException:
                    _remove(folder)
                    raise
            ready.touch()
        _evict(folder.parent, keep)
        yield folder


def _evict(parent: Path, keep: int) -> None:
    last_used = {}
    for ready in parent.glob("*.ready"):
        with contextlib.suppress(FileNotFoundError):
            last_used[ready] = ready.stat().st_mtime_ns
    for ready in sorted(last_used, key=last_used.__getitem__)[:-keep]:
        with ready.with_suffix(".use").open("a") as file, contextlib.suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _remove(ready.with_suffix(""))


def _remove(folder: Path) -> None:
    folder.with_suffix(".ready").unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
