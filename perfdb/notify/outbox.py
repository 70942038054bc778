"""Turns new events into deliveries, sends those that are due, and retries those that fail."""

import logging
import threading
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import connection
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from perfdb.alerts.state import transition
from perfdb.events.models import Event
from perfdb.forges.queue import queue_for_events
from perfdb.notify import receiver_events, receivers, recipients, smtp
from perfdb.notify.channels import Channel, ChannelDown, NotTaken, Undeliverable
from perfdb.notify.models import Delivery
from perfdb.projects.celery_wakeups import wake
from perfdb.projects.claims import Renewal, claim_end
from perfdb.projects.locks import locked
from perfdb.projects.models import Project
from perfdb.queues.celery_app import DELIVER
from perfdb.results.bulk import among

log = logging.getLogger(__name__)

CHANNELS = {"email": Channel(recipients.emails_for, recipients.is_still_wanted, smtp.send_email)}
# Chat and webhooks. Each of their receivers is a queue of its own, with a thread of its own.
RECEIVERS = Channel(receiver_events.deliveries_for, lambda _: True, receivers.send)

MIN_WAIT, MAX_WAIT = timedelta(seconds=2), timedelta(minutes=10)

# One thread a channel sends at a time, so that a hung server cannot occupy the whole pool.
# Between processes, a claim in the database keeps a delivery from being sent twice.
_sending = {name: threading.Lock() for name in CHANNELS}
_sending_to: dict[int, threading.Lock] = {}


def sweep() -> None:
    # A task of its own, so that a slow mail server cannot hold up the tick.
    wake(DELIVER)


def deliver() -> None:
    dispatch_events()
    _start_senders(receivers.with_due_deliveries())
    for name, channel in CHANNELS.items():
        while _due(name).exists() and _sending[name].acquire(blocking=False):
            try:
                _send_next(channel, _due(name))
            except ChannelDown as error:
                _due(name).update(error=_describe(error))
                break
            finally:
                _sending[name].release()


def dispatch_events() -> None:
    for project_id in set(Event.objects.filter(dispatched=False).values_list("project", flat=True)):
        try:
            with locked(project_id) as project:
                _dispatch(project)
        except Exception:
            log.exception("the events of project %s could not be dispatched", project_id)


def failing_deliveries(project: Project) -> QuerySet[Delivery]:
    """Those that are being retried, and those given up for a reader who is still there."""
    has_reader = Q(subscription__isnull=False) | Q(user__isnull=False)
    return project.deliveries.filter(has_reader, sent_at=None, error__gt="")


def _dispatch(project: Project) -> None:
    # An alert's events wait while its experiment runs. What one person tells another does not.
    held = set(project.alerts.filter(announce_at__gt=timezone.now()).values_list("id", flat=True))
    new = project.events.filter(dispatched=False).order_by("id")
    ready = [e for e in new if e.data.get("alert") not in held or "trailentry" in e.data]
    news = [event for event in ready if not event.data.get("quiet")]
    deliveries = [each for c in CHANNELS.values() for each in c.deliveries_for(project, news)]
    deliveries += RECEIVERS.deliveries_for(project, news)
    Delivery.objects.bulk_create(deliveries, ignore_conflicts=True)
    queue_for_events(project, ready)
    new.filter(among("id", [event.pk for event in ready])).update(dispatched=True)
    for alert in {each.alert for each in deliveries if each.alert and not each.alert.announced}:
        transition(alert, announced=True)


def _start_senders(receiver_ids: Iterable[int]) -> None:
    """Nobody waits for them, so a receiver that hangs holds up no other, nor mail or analysis."""
    for pk in receiver_ids:
        if not _sending_to.setdefault(pk, threading.Lock()).locked():
            threading.Thread(target=_send_to, args=[pk], name=f"receiver-{pk}", daemon=True).start()


def _send_to(receiver_id: int) -> None:
    lock = _sending_to[receiver_id]
    try:
        # It looks again after each release, for what arrived while it held the lock.
        while receivers.next_due(receiver_id).exists() and lock.acquire(blocking=False):
            try:
                _send_next(RECEIVERS, receivers.next_due(receiver_id))
            finally:
                lock.release()
    except Exception:
        log.exception("the deliveries of channel %s could not be sent", receiver_id)
    finally:
        connection.close()


def _due(channel: str) -> QuerySet[Delivery]:
    """Those that have failed least come first, and a reply waits for the start of its thread."""
    unsent = Delivery.objects.filter(channel=channel, due_at__isnull=False)
    due = unsent.filter(due_at__lte=timezone.now()).order_by("attempts", "id")
    return due.exclude(reply_to_id__in=unsent.filter(digest=False).values("message_id"))


def _send_next(channel: Channel, due: QuerySet[Delivery]) -> None:
    """Send one delivery, or all that make up an address's digest. Call it in no transaction."""
    claimed = _claim_next(due, until := claim_end())
    wanted = [each for each in claimed if channel.is_still_wanted(each)]
    # Deleted, not marked, so that an alert which is restored can still be sent.
    Delivery.objects.filter(pk__in=[each.pk for each in claimed if each not in wanted]).delete()
    if not wanted:
        return
    rows = Delivery.objects.filter(pk__in=[each.pk for each in wanted])
    try:
        with Renewal(rows, "due_at", until):
            channel.send(wanted)
    except Exception as error:
        # Whatever went wrong, even in drawing a chart, the delivery stays in the outbox.
        log.warning("delivery %s failed: %s", wanted[0].pk, type(error.__cause__ or error).__name__)
        retry_at = timezone.now() + min(MIN_WAIT * 2 ** min(wanted[0].attempts, 20), MAX_WAIT)
        given_up = isinstance(error, Undeliverable)
        # Someone may have skipped it meanwhile.
        waiting = rows.exclude(due_at=None)
        waiting.update(due_at=None if given_up else retry_at, error=_describe(error))
        if isinstance(error, ChannelDown):
            raise
    else:
        rows.update(due_at=None, sent_at=timezone.now(), error="", payload="")


def _claim_next(due: QuerySet[Delivery], until: datetime) -> list[Delivery]:
    """Empty if another process was first."""

    def claim(delivery: Delivery) -> int:
        unclaimed = Delivery.objects.filter(pk=delivery.pk, due_at=delivery.due_at)
        return unclaimed.update(due_at=until, attempts=F("attempts") + 1)

    if (first := due.first()) is None:
        return []
    if not (first.digest and first.project_id):
        return [first] if claim(first) else []
    # All at once, or two processes would each send a part of it.
    with locked(first.project_id):
        digest = due.filter(digest=True, project=first.project_id, address=first.address)
        return [each for each in digest.order_by("id") if claim(each)]


def _describe(error: Exception) -> str:
    cause = error.__cause__ or error
    text = str(cause) if isinstance(cause, NotTaken) else f"{type(cause).__name__}: {cause}"
    return text[:1000]
