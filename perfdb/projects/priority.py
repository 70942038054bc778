"""Within one web process, verdicts that someone waits for go before other uploads.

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
# More uploads of one project would only wait for its lock, and hold their memory meanwhile.
MAX_UPLOADS_PER_PROJECT = 3

_changed = threading.Condition()
_urgent: Counter[int] = Counter()
_slots: dict[int, threading.Semaphore] = defaultdict(
    lambda: threading.Semaphore(MAX_UPLOADS_PER_PROJECT)
)
_sqlite_slot = threading.Semaphore(1)


@dataclass
class _Work:
    project_id: int
    began: float = field(default_factory=time.monotonic)
    paused: float = 0.0

    def pause_left(self) -> float:
        worked = time.monotonic() - self.began - self.paused
        return FREE_PAUSE_SECONDS + PAUSE_FACTOR * worked - self.paused


_work: ContextVar[_Work | None] = ContextVar("background_work", default=None)


@contextmanager
def urgent(project_id: int) -> Iterator[None]:
    with _changed:
        _urgent[project_id] += 1
        _changed.notify_all()
    try:
        yield
    finally:
        with _changed:
            _urgent.subtract([project_id])
            if not _urgent[project_id]:
                del _urgent[project_id]
            _changed.notify_all()


@contextmanager
def background(project_id: int) -> Iterator[None]:
    """Waits for one of the project's slots, and then pauses before each query, and at `pause`."""
    with _changed:
        slot = _sqlite_slot if connection.vendor == "sqlite" else _slots[project_id]
    with slot, connection.execute_wrapper(_pause_and_execute):
        token = _work.set(_Work(project_id))
        try:
            yield
        finally:
            _work.reset(token)


def pause() -> None:
    """Background work waits here while a verdict is being worked out."""
    if not _urgent or (work := _work.get()) is None:
        return
    in_transaction, one_writer = connection.in_atomic_block, connection.vendor == "sqlite"

    def may_go_on() -> bool:
        # Urgent work may need a lock that this transaction holds.
        return not _urgent or (in_transaction and (one_writer or work.project_id in _urgent))

    began = time.monotonic()
    with _changed:
        _changed.wait_for(may_go_on, work.pause_left())
    work.paused += time.monotonic() - began


def _pause_and_execute(execute: Callable[..., Any], *arguments: Any) -> Any:
    pause()
    return execute(*arguments)
