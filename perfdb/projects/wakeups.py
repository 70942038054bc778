"""Messages to Celery. Losing one only delays its work until the next sweep."""

import logging
from functools import cache

from celery import Celery
from django.db import transaction

from perfdb.queues.apps import SERVICE_QUEUE, make_app

log = logging.getLogger(__name__)


@cache
def sender() -> Celery:
    return make_app("perfdb.sender", patient=False)


def wake(task: str, *ids: int, queue: str = SERVICE_QUEUE) -> None:
    """Send the message once the present transaction has committed."""

    def send() -> None:
        try:
            sender().send_task(task, ids, queue=queue, ignore_result=True)
        except Exception as error:
            # The work is committed, so a broker fault of any kind must not fail the request.
            log.warning("could not send %s, so a sweep will: %s", task, type(error).__name__)

    transaction.on_commit(send)
