"""Runs a piece of background work, whose failure must not stop the rest."""

import logging
from collections.abc import Callable

from perfdb.server.middleware import is_outage

log = logging.getLogger(__name__)


def attempt(work: Callable[..., None], *ids: int) -> bool:
    """False if the database is down. The next tick tries again whatever fails."""
    try:
        work(*ids)
    except Exception as error:
        if is_outage(error):
            return False
        log.exception("%s.%s failed", work.__module__, work.__name__)
    return True
