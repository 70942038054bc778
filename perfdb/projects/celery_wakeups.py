"""Messages to Celery. Losing one only delays its work until the next sweep."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from functools import cache

from celery import Celery
from django.core.signals import request_finished, request_started
from django.db import transaction
from django.dispatch import receiver

from perfdb.queues.celery_app import SERVICE_QUEUE, make_app

log = logging.getLogger(__name__)

Message = tuple[str, tuple[int, ...], str]

# A thread of its own sends them, so that no upload waits for a broker that hangs.
_thread = ThreadPoolExecutor(1, "wakeups")
_waiting: set[Message] = set()
# Sending holds the interpreter's lock, so a request's messages wait until it has been answered.
_held: ContextVar[list[Message] | None] = ContextVar("held_wakeups", default=None)


@cache
def sender() -> Celery:
    return make_app("perfdb.sender", retry_broker=False)


def wake(task: str, *ids: int, queue: str = SERVICE_QUEUE) -> None:
    """Send the message once the present transaction has committed."""
    transaction.on_commit(lambda: _submit((task, ids, queue)))


@receiver(request_started)
def _hold(**_: object) -> None:
    _held.set([])


@receiver(request_finished)
def _release(**_: object) -> None:
    messages = _held.get() or []
    _held.set(None)
    for message in messages:
        _submit(message)


def _submit(message: Message) -> None:
    if (held := _held.get()) is not None:
        held.append(message)
        return
    _waiting.add(message)
    # The thread takes no more work once the process is ending.
    with suppress(RuntimeError):
        _thread.submit(_send, message)


def _send(message: Message) -> None:
    task, ids, queue = message
    try:
        if message in _waiting:
            _waiting.discard(message)
            sender().send_task(task, ids, queue=queue, ignore_result=True)
    except Exception as error:
        log.warning("could not send %s, so a sweep will: %s", task, type(error).__name__)
        # Each of the others would wait as long, and fail alike.
        _waiting.clear()
