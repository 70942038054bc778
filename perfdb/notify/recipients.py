"""Decides who is emailed about an event. An address gets one email for an alert, one for its
recovery, and one more if that recovery proves false."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, time, timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from perfdb.alerts.models import Alert, Change
from perfdb.alerts.queries import backfill_alerts, with_changes
from perfdb.alerts.size_and_rank import change_ratio
from perfdb.events.models import Event
from perfdb.jobs.models import Backfill, Notice
from perfdb.notify.models import Delivery, Subscription
from perfdb.notify.password_emails import may_reset_password
from perfdb.projects.models import Project
from perfdb.results.bulk import among
from perfdb.results.rules import matches

DIGEST_TIME = time(7, tzinfo=UTC)

Kind = Delivery.Kind


def emails_for(project: Project, events: Sequence[Event]) -> Iterator[Delivery]:
    """By the present state of what the events name. The outbox drops any that it has already."""
    # Immediate ones first, so that they win where one address has both kinds.
    subscriptions = list(project.subscriptions.order_by("digest", "id"))
    alerts = project.alerts.filter(among("id", {event.data.get("alert", 0) for event in events}))
    for alert in with_changes(alerts.exclude(announce_at=None).order_by("id")):
        yield from _for_alert(alert, subscriptions)
    for notice in Notice.objects.filter(among("id", {e.data.get("notice", 0) for e in events})):
        if notice.closed_at is None:
            yield from (_email(s, Kind.NOTICE, notice=notice) for s in subscriptions if s.notices)
        else:
            firsts = Delivery.objects.filter(notice=notice, kind=Kind.NOTICE)
            yield from _replies(firsts, Kind.NOTICE_CLOSED, notice=notice)
    for backfill in project.backfills.filter(
        among("id", {e.data.get("backfill", 0) for e in events})
    ):
        wanting = (s for s in subscriptions if s.notices or wanted_alerts(s, backfill))
        yield from (_email(each, Kind.BACKFILL, backfill=backfill) for each in wanting)


def wanted_alerts(subscription: Subscription, backfill: Backfill) -> list[Alert]:
    alerts = with_changes(backfill_alerts(backfill))
    return [a for a in alerts if any(_wants(subscription, each) for each in a.changes.all())]


def is_still_wanted(delivery: Delivery) -> bool:
    if delivery.kind == Kind.PASSWORD:
        return may_reset_password(delivery)
    if delivery.subscription is None or (alert := delivery.alert) is None:
        return delivery.subscription is not None
    if delivery.kind == Kind.RECOVERY:
        return alert.outcome == Alert.State.FIXED
    # One that has recovered meanwhile is still sent, followed by its recovery.
    return _is_unresolved(alert) or (delivery.kind == Kind.ALERT and _is_fixed(alert))


def _is_unresolved(alert: Alert) -> bool:
    return not alert.withdrawn and alert.state in Alert.UNRESOLVED


def _is_fixed(alert: Alert) -> bool:
    return not alert.withdrawn and alert.outcome == alert.state == Alert.State.FIXED


def _for_alert(alert: Alert, subscriptions: Sequence[Subscription]) -> Iterator[Delivery]:
    # The thread of an alert that was merged into this one goes on as this one's.
    merged = Q(alert__merged_into=alert, sent_at__isnull=False)
    own = Delivery.objects.filter(Q(alert=alert) | merged, project=alert.project_id)
    firsts = own.filter(kind=Kind.ALERT)
    if _is_fixed(alert):
        yield from _replies(firsts, Kind.RECOVERY, alert=alert)
    elif _is_unresolved(alert):
        before_split = Q(alert=alert.split_from_id or 0, sent_at__lt=alert.created_at)
        earlier = Delivery.objects.filter(merged | before_split, project=alert.project_id)
        told = set(earlier.values_list("address", flat=True))
        for each in subscriptions:
            is_new = each.created_at <= alert.created_at and each.email.lower() not in told
            if is_new and any(_wants(each, change) for change in alert.changes.all()):
                yield _email(each, Kind.ALERT, alert=alert)
        if alert.outcome == Alert.State.OPEN:
            recoveries = own.filter(alert=alert, kind=Kind.RECOVERY).exclude(sent_at=None)
            misled = firsts.filter(address__in=recoveries.values("address"))
            yield from _replies(misled, Kind.RELAPSE, alert=alert)


def _wants(subscription: Subscription, change: Change) -> bool:
    series = change.series
    return change_ratio(change) - 1 >= subscription.min_size and matches(
        subscription.pattern, series.track.suite, series.name, series.case, series.metric
    )


def _replies(firsts: QuerySet[Delivery], kind: str, **about: object) -> Iterator[Delivery]:
    # One that is neither sent nor waiting was given up, so there is no thread to reply in.
    for first in firsts.exclude(sent_at=None, due_at=None).order_by("id"):
        if first.subscription:
            yield _email(first.subscription, kind, reply_to_id=first.message_id, **about)


def _email(subscription: Subscription, kind: str, **fields: object) -> Delivery:
    now = timezone.now()
    digest_at = datetime.combine(now.date(), DIGEST_TIME)
    digest_at += timedelta(days=digest_at <= now)
    return Delivery(
        project_id=subscription.project_id,
        subscription=subscription,
        address=subscription.email.lower(),
        kind=kind,
        digest=subscription.digest,
        due_at=digest_at if subscription.digest else now,
        **fields,
    )
