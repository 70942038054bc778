"""Collects a web process's garbage between requests.

A collection stops every thread while it walks the objects of all uploads under way, for up to
80 ms under load. When no request is under way, there is next to nothing to walk.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# A request leaves its body and its answer in reference cycles, so a process that is never idle
# collects after this many.
MAX_REQUESTS = 64
# Objects allocated and not freed, at which Python collects by itself.
THRESHOLD = 400_000

_requests: set[object] = set()
_served = 0


def defer_collections() -> None:
    """Call it once the application is imported, which is then never walked again."""
    gc.freeze()
    gc.set_threshold(THRESHOLD)


@contextmanager
def serving() -> Iterator[None]:
    global _served
    _requests.add(request := object())
    try:
        yield
    finally:
        _requests.remove(request)
        _served += 1
        if not _requests:
            gc.collect(0)
        if _served >= MAX_REQUESTS:
            _served = 0
            gc.collect()
