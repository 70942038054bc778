"""Collects a web process's garbage between requests.

A collection stops every thread while it walks the objects of all uploads under way, for up to
80 ms under load. When no request is under way, there is next to nothing to walk.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# In objects allocated and not freed: when idle, and in any case.
IDLE_THRESHOLD, BUSY_THRESHOLD = 10_000, 400_000

_requests: set[object] = set()


def defer_collections() -> None:
    """Call it once the application is imported, which is then never walked again."""
    gc.freeze()
    gc.set_threshold(BUSY_THRESHOLD)


@contextmanager
def serving() -> Iterator[None]:
    _requests.add(request := object())
    try:
        yield
    finally:
        _requests.remove(request)
        if not _requests and gc.get_count()[0] > IDLE_THRESHOLD:
            gc.collect(1)
