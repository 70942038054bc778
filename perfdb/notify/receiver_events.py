"""Decides which events go to which chat rooms and webhooks, and writes their deliveries.

The text is fixed here, so that a retry hours later still tells what happened then.
"""

import uuid
from collections.abc import Iterator, Sequence
from datetime import datetime

from django.utils import timezone

from perfdb.alerts.models import Alert
from perfdb.alerts.queries import all_alerts, with_changes, worst_changes
from perfdb.alerts.serializers import AlertSerializer
from perfdb.events.models import Event
from perfdb.jobs.models import Notice
from perfdb.notify import chat_text, webhooks
from perfdb.notify.interests import wants
from perfdb.notify.models import TEST_EVENT, Delivery, EventType, Receiver
from perfdb.notify.recipients import is_fixed
from perfdb.projects.links import page_url
from perfdb.projects.models import Project
from perfdb.results.bulk import among


def deliveries_for(project: Project, events: Sequence[Event]) -> Iterator[Delivery]:
    """For each receiver, in the order of the events."""
    receivers = list(project.receivers.filter(paused=False, secrets__isnull=False).order_by("id"))
    if not receivers:
        return
    named = all_alerts(project).filter(among("id", {e.data.get("alert", 0) for e in events}))
    alerts = {alert.pk: alert for alert in with_changes(named.exclude(announce_at=None))}
    notices = Notice.objects.in_bulk({event.data.get("notice", 0) for event in events})
    for receiver in receivers:
        told = set(
            receiver.deliveries.filter(among("alert", alerts)).values_list("alert", flat=True)
        )
        for event in events:
            if event.type.startswith("alert.") and (alert := alerts.get(event.data["alert"])):
                if event_type := _type_to_send(receiver, event, alert, alert.pk in told):
                    told.add(alert.pk)
                    yield _about_alert(receiver, event_type, event.created_at, alert)
            elif event.type in receiver.events and (
                notice := notices.get(event.data.get("notice"))
            ):
                yield _about_notice(receiver, event, notice)


def delivery_of_test(receiver: Receiver) -> Delivery:
    data = {"project": receiver.project.slug, "channel": receiver.pk}
    message = chat_text.about_test(receiver.project)
    return _delivery(receiver, TEST_EVENT, timezone.now(), message, data)


def _type_to_send(receiver: Receiver, event: Event, alert: Alert, was_told: bool) -> str | None:
    """An alert opens for a receiver when it first matches the filter, whichever event shows that.
    What follows is sent even if it no longer matches, so that no story lacks its end."""
    if not was_told:
        if not any(wants(receiver, change) for change in alert.changes.all()):
            return None
        if EventType.OPENED in receiver.events and receiver.created_at <= alert.created_at:
            # One that was refuted, accepted or withdrawn before anyone heard of it is no news.
            is_news = alert.is_unresolved or (is_fixed(alert) and event.type == EventType.OPENED)
            return EventType.OPENED.value if is_news else None
    return event.type if event.type in receiver.events else None


def _about_alert(receiver: Receiver, event_type: str, time: datetime, alert: Alert) -> Delivery:
    changes = [change for change in worst_changes(alert) if wants(receiver, change)]
    message = chat_text.about_alert(event_type, alert, changes)
    data = AlertSerializer(alert).data if receiver.kind == Receiver.Kind.WEBHOOK else None
    delivery = _delivery(receiver, event_type, time, message, data)
    delivery.alert = alert
    return delivery


def _about_notice(receiver: Receiver, event: Event, notice: Notice) -> Delivery:
    data = {name: getattr(notice, name) for name in ("id", "reason", "missed_slots", "closed_at")}
    data |= {"schedule": notice.schedule_id, "schedule_name": notice.schedule.name}
    data["url"] = page_url("fleet", receiver.project.slug)
    message = chat_text.about_notice(event.type, receiver.project, notice)
    return _delivery(receiver, event.type, event.created_at, message, data)


def _delivery(
    receiver: Receiver, event_type: str, time: datetime, message: chat_text.Message, data: object
) -> Delivery:
    is_chat = receiver.kind == Receiver.Kind.CHAT
    return Delivery(
        project_id=receiver.project_id,
        receiver=receiver,
        channel=receiver.kind,
        kind=Delivery.Kind.EVENT,
        event_type=event_type,
        subject=message.title,
        payload=message.body if is_chat else webhooks.payload(event_type, time, data),
        message_id=f"msg_{uuid.uuid4().hex}",
        due_at=timezone.now(),
    )
