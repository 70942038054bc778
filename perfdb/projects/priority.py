"""Within one process, verdicts that someone waits for go before other uploads and analyses.

Threads share the interpreter's lock, and NumPy gives it up at each call. Beside a busy thread, a
comparison would wait for it hundreds of times. So background work pauses instead.
"""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from django.db import connection

# Background work pauses for at most this long, plus this many times the time that it has worked.
FREE_PAUSE_SECONDS, PAUSE_FACTOR = 1.0, 4
# And for this long after urgent work, as a candidate's upload is followed by its comparison.
LINGER_SECONDS = 0.02
# More uploads of one project would only wait for its lock, and hold their memory meanwhile.
MAX_UPLOADS_PER_PROJECT = 2
# Of all projects. More would be no quicker, and would slow every other request.
MAX_RUNNING = 2
# An upload that has worked for longer does not count, so that it holds up no other project's.
LONG_SECONDS = 0.1

_changed = threading.Condition()
_urgent: Counter[int] = Counter()
_lingers_until = 0.0
_slots: dict[int, threading.Semaphore] = defaultdict(
    lambda: threading.Semaphore(MAX_UPLOADS_PER_PROJECT)
)
_sqlite_slot = threading.Semaphore(1)
_turns = threading.Lock()
_uploads: list["_Work"] = []


@dataclass(eq=False)
class _Work:
    project_id: int
    began: float = field(default_factory=time.monotonic)
    paused: float = 0.0
    has_lock: bool = False
    pausing: bool = False

    def worked(self) -> float:
        return time.monotonic() - self.began - self.paused

    def pause_left(self) -> float:
        return FREE_PAUSE_SECONDS + PAUSE_FACTOR * self.worked() - self.paused


_work: ContextVar[_Work | None] = ContextVar("background_work", default=None)


@contextmanager
def urgent(project_id: int) -> Iterator[None]:
    global _lingers_until
    with _changed:
        _urgent[project_id] += 1
        _changed.notify_all()
    try:
        yield
    finally:
        with _changed:
            _lingers_until = time.monotonic() + LINGER_SECONDS
            _urgent.subtract([project_id])
            if not _urgent[project_id]:
                del _urgent[project_id]
            _changed.notify_all()


@contextmanager
def background(project_id: int) -> Iterator[_Work]:
    """Work that pauses before each query, and at `pause`."""
    token = _work.set(work := _Work(project_id))
    try:
        with connection.execute_wrapper(_pause_and_execute):
            yield work
    finally:
        _work.reset(token)


@contextmanager
def background_upload(project_id: int) -> Iterator[None]:
    """Likewise, once it has its turn."""
    with _changed:
        slot = _sqlite_slot if connection.vendor == "sqlite" else _slots[project_id]
    with slot, background(project_id) as work:
        # One thread at a time looks for its turn, so that the others keep their order.
        with _turns, _changed:
            while sum(u.pausing or u.worked() < LONG_SECONDS for u in _uploads) >= MAX_RUNNING:
                _changed.wait(LONG_SECONDS / 4)
            work.began = time.monotonic()
            _uploads.append(work)
        try:
            yield
        finally:
            with _changed:
                _uploads.remove(work)
                _changed.notify_all()


def pause() -> None:
    """Background work waits here while a verdict is being worked out."""
    if (work := _work.get()) is None:
        return
    with _changed:
        while (seconds := _seconds_to_wait(work)) > 0:
            began, work.pausing = time.monotonic(), True
            _changed.wait(seconds)
            work.pausing = False
            work.paused += time.monotonic() - began


def before_lock() -> None:
    """Call this before taking the project's lock, which urgent work may then need."""
    pause()
    if work := _work.get():
        work.has_lock = True


def _seconds_to_wait(work: _Work) -> float:
    holds_the_database = connection.vendor == "sqlite" and connection.in_atomic_block
    if holds_the_database or (work.has_lock and work.project_id in _urgent):
        return 0
    return (
        work.pause_left() if _urgent else min(work.pause_left(), _lingers_until - time.monotonic())
    )


def _pause_and_execute(execute: Callable[..., Any], *arguments: Any) -> Any:
    pause()
    return execute(*arguments)
