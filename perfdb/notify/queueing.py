"""Decides who is told of what. Each address hears of an alert once, once of its recovery, and once
more if that recovery proves false."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, time, timedelta
from email.utils import make_msgid
from urllib.parse import urlsplit

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from perfdb.alerts.models import Alert, Change
from perfdb.alerts.reading import with_changes
from perfdb.alerts.sizes import change_ratio
from perfdb.jobs.models import Notice
from perfdb.notify.models import Message, Subscription
from perfdb.projects.locks import locked
from perfdb.results.rules import matches

DIGEST_TIME = time(7, tzinfo=UTC)


def queue_mail() -> None:
    due = Alert.objects.filter(mail_due=True, announce_at__lte=timezone.now())
    notices = Notice.objects.filter(mail_due=True)
    projects = {*due.values_list("project", flat=True)}
    for project_id in projects | {*notices.values_list("schedule__project", flat=True)}:
        with locked(project_id) as project:
            # Immediate ones first, so that they win where one address has both kinds.
            subscriptions = list(project.subscriptions.order_by("digest", "id"))
            own, own_notices = (
                due.filter(project=project),
                notices.filter(schedule__project=project),
            )
            messages = [m for a in with_changes(own) for m in _of_alert(a, subscriptions)]
            messages += [m for notice in own_notices for m in _of_notice(notice, subscriptions)]
            Message.objects.bulk_create(messages, ignore_conflicts=True)
            own.update(mail_due=False)
            own_notices.update(mail_due=False)


def is_news(alert: Alert) -> bool:
    return not alert.withdrawn and alert.state in Alert.UNRESOLVED


def is_fixed(alert: Alert) -> bool:
    return not alert.withdrawn and alert.outcome == alert.state == Alert.State.FIXED


def _of_alert(alert: Alert, subscriptions: Sequence[Subscription]) -> Iterator[Message]:
    firsts = alert.messages.filter(kind=Message.Kind.ALERT)
    if is_news(alert):
        # Whoever heard of an alert that was merged into this one has heard of this one.
        earlier = Message.objects.filter(alert__merged_into=alert, sent_at__isnull=False)
        told = set(earlier.values_list("email", flat=True))
        for subscription in subscriptions:
            wanted = any(_wants(subscription, change) for change in alert.changes.all())
            if (
                wanted
                and subscription.created_at <= alert.created_at
                and subscription.email.lower() not in told
            ):
                yield _message(subscription, Message.Kind.ALERT, alert=alert)
        if alert.outcome == Alert.State.OPEN:
            relieved = alert.messages.filter(kind=Message.Kind.RECOVERY).exclude(sent_at=None)
            misled = firsts.filter(email__in=relieved.values("email"))
            yield from _replies(misled, Message.Kind.RELAPSE)
    elif is_fixed(alert):
        yield from _replies(firsts, Message.Kind.RECOVERY)


def _of_notice(notice: Notice, subscriptions: Sequence[Subscription]) -> Iterator[Message]:
    if notice.closed_at is None:
        for subscription in subscriptions:
            if subscription.notices:
                yield _message(subscription, Message.Kind.NOTICE, notice=notice)
    else:
        first = notice.messages.filter(kind=Message.Kind.NOTICE)
        yield from _replies(first, Message.Kind.NOTICE_CLOSED)


def _wants(subscription: Subscription, change: Change) -> bool:
    series = change.series
    return change_ratio(change) - 1 >= subscription.min_size and matches(
        subscription.pattern, series.track.suite, series.name, series.case, series.metric
    )


def _replies(firsts: QuerySet[Message], kind: str) -> Iterator[Message]:
    # One that is neither sent nor waiting was dropped, so there is nothing to follow up.
    for first in firsts.exclude(sent_at=None, due_at=None).select_related("subscription"):
        if first.subscription:
            reply = _message(first.subscription, kind, alert=first.alert, notice=first.notice)
            reply.reply_to_id = first.message_id
            yield reply


def _message(
    subscription: Subscription, kind: str, alert: Alert | None = None, notice: Notice | None = None
) -> Message:
    now = timezone.now()
    return Message(
        project_id=subscription.project_id,
        subscription=subscription,
        email=subscription.email.lower(),
        kind=kind,
        alert=alert,
        notice=notice,
        digest=subscription.digest,
        message_id=make_msgid(domain=urlsplit(settings.PERFDB_URL).hostname),
        due_at=_next_digest(now) if subscription.digest else now,
    )


def _next_digest(now: datetime) -> datetime:
    today = datetime.combine(now.date(), DIGEST_TIME)
    return today if today > now else today + timedelta(days=1)
