"""Sends what is due, outside any transaction, and tries again for as long as it takes."""

import logging
import re
import smtplib
import threading
from collections import defaultdict
from datetime import timedelta

from django.db.models import F, QuerySet
from django.utils import timezone

from perfdb.alerts.models import Alert
from perfdb.notify.letters import compose
from perfdb.notify.models import Message
from perfdb.notify.queueing import is_fixed, is_news, queue_mail
from perfdb.projects.wakeups import wake
from perfdb.queues.apps import DELIVER

log = logging.getLogger(__name__)

# A sender that dies holds its message this long. It must outlast the SMTP timeouts of one send.
CLAIM = timedelta(seconds=90)
FIRST_WAIT = timedelta(seconds=2)
LONGEST_WAIT = timedelta(minutes=10)

_sending = threading.Lock()


def sweep() -> None:
    # A task of its own, so that a slow mail server cannot hold up the tick.
    wake(DELIVER)


def deliver() -> None:
    queue_mail()
    # One thread sends at a time, so that a hung mail server cannot occupy the whole pool.
    while _due().exists() and _sending.acquire(blocking=False):
        try:
            reachable = all(_send(batch) for batch in _batches())
        finally:
            _sending.release()
        if not reachable:
            return


def _due() -> QuerySet[Message]:
    return Message.objects.filter(due_at__lte=timezone.now())


def _batches() -> list[list[Message]]:
    """Each batch is one email: a single message, or all of an address's digest."""
    batches: dict[object, list[Message]] = defaultdict(list)
    for message in _due().select_related("project", "subscription").order_by("id"):
        batches[(message.project_id, message.email) if message.digest else message.pk].append(
            message
        )
    return list(batches.values())


def _send(batch: list[Message]) -> bool:
    """False if the mail server is out of reach, so that the rest need not be tried now."""
    until = timezone.now() + CLAIM
    claimed = [
        m for m in batch if _due().filter(pk=m.pk).update(due_at=until, attempts=F("attempts") + 1)
    ]
    _discard([message for message in claimed if not _still_wanted(message)])
    wanted = [message for message in claimed if _still_wanted(message)]
    if not wanted:
        return True
    rows = Message.objects.filter(pk__in=[message.pk for message in wanted])
    try:
        compose(wanted).send()
    except Exception as error:
        # Whatever went wrong, even in drawing a chart, the message stays in the outbox.
        log.warning("message %s was not sent: %s", wanted[0].pk, type(error).__name__)
        wait = min(FIRST_WAIT * 2 ** min(wanted[0].attempts, 20), LONGEST_WAIT)
        due_at = None if _no_such_mailbox(error) else timezone.now() + wait
        rows.update(due_at=due_at, error=f"{type(error).__name__}: {error}"[:1000])
        return isinstance(error, smtplib.SMTPRecipientsRefused) or not isinstance(error, OSError)
    rows.update(due_at=None, sent_at=timezone.now(), error="")
    return True


def _still_wanted(message: Message) -> bool:
    if message.subscription is None:
        return False
    if (alert := message.alert) is None:
        return True
    if message.kind == Message.Kind.RECOVERY:
        return alert.outcome == Alert.State.FIXED
    # One that has recovered meanwhile is still told, followed by its recovery.
    return is_news(alert) or (message.kind == Message.Kind.ALERT and is_fixed(alert))


def _discard(messages: list[Message]) -> None:
    """Deleted, not marked, so that an alert which stands again can still be told."""
    Message.objects.filter(pk__in=[message.pk for message in messages]).delete()


def _no_such_mailbox(error: Exception) -> bool:
    refusals = error.recipients.values() if isinstance(error, smtplib.SMTPRecipientsRefused) else ()
    # Only RFC 3463's codes for a bad recipient: others also come from a sender set up wrongly.
    return any(code >= 500 and re.match(rb"5\.1\.(1|2|3|6|10)\b", text) for code, text in refusals)
