"""Messages to Celery. Losing one only delays its work until the next sweep."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

from celery import Celery
from django.db import transaction

from perfdb.queues.celery_app import SERVICE_QUEUE, make_app

log = logging.getLogger(__name__)

Message = tuple[str, tuple[int, ...], str]

# A thread of its own sends them, so that no upload waits for a broker that hangs.
_thread = ThreadPoolExecutor(1, "wakeups")
_waiting: dict[Message, float] = {}
# Sending holds the interpreter's lock, so the request that asked for it is let finish first.
SEND_DELAY_SECONDS = 0.01


@cache
def sender() -> Celery:
    return make_app("perfdb.sender", retry_broker=False)


def wake(task: str, *ids: int, queue: str = SERVICE_QUEUE) -> None:
    """Send the message once the present transaction has committed."""

    def submit() -> None:
        _waiting[task, ids, queue] = time.monotonic() + SEND_DELAY_SECONDS
        # The thread takes no more work once the process is ending.
        with suppress(RuntimeError):
            _thread.submit(_send, (task, ids, queue))

    transaction.on_commit(submit)


def _send(message: Message) -> None:
    task, ids, queue = message
    try:
        if due := _waiting.pop(message, None):
            time.sleep(max(due - time.monotonic(), 0))
            sender().send_task(task, ids, queue=queue, ignore_result=True)
    except Exception as error:
        log.warning("could not send %s, so a sweep will: %s", task, type(error).__name__)
        # Each of the others would wait as long, and fail alike.
        _waiting.clear()
