"""For background work that takes a project's lock many times in a row."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

from perfdb.projects.locks import locked

# SQLite's waiters do not queue, but look again at growing intervals of up to 100 ms. So a rest must
# be as long as the interval that they have reached by then.
WORK_SECONDS = 0.03
MAX_REST_SECONDS = 0.11


class ShortLocks:
    """Lets uploads go in between. PostgreSQL does so by itself, as its waiters queue."""

    def __init__(self, project_id: int) -> None:
        self.project_id, self.worked = project_id, 0.0

    @contextmanager
    def take(self) -> Iterator[None]:
        began = time.monotonic()
        with locked(self.project_id):
            yield
        self.worked += time.monotonic() - began
        if self.worked >= WORK_SECONDS and connection.vendor == "sqlite":
            time.sleep(min(self.worked, MAX_REST_SECONDS))
            self.worked = 0.0
