"""A sender's hold on rows, across processes: a time in the future that it keeps moving on.

So a slow sender keeps its work, and one that dies holds it up for one lease at most.
"""

import threading
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, Self

from django.conf import settings
from django.db import Error, connection
from django.db.models import QuerySet
from django.utils import timezone

RENEWALS_PER_LEASE = 6


def claim_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.PERFDB_LEASE_SECONDS)


class Renewal:
    """From entry to exit, renews the claim of those rows whose `field` is still `until`."""

    def __init__(self, rows: QuerySet[Any], field: str, until: datetime) -> None:
        self._rows, self._field, self._until = rows, field, until
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._renew, name="claim", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def move_to(self, until: datetime) -> None:
        if self._rows.filter(**{self._field: self._until}).update(**{self._field: until}):
            self._until = until

    def _renew(self) -> None:
        while not self._done.wait(settings.PERFDB_LEASE_SECONDS / RENEWALS_PER_LEASE):
            with suppress(Error):
                self.move_to(claim_end())
            connection.close()
