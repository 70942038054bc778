"""Decides who is emailed about an event. An address gets one email for an alert, one for its
recovery, and one more if that recovery proves false. People also hear when they are named."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, time, timedelta

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.utils import timezone

from perfdb.alerts.culprits import culprit_address
from perfdb.alerts.models import Alert, TrailEntry
from perfdb.alerts.owners import owner_of, owners_of
from perfdb.alerts.queries import backfill_alerts, with_changes
from perfdb.alerts.triage import assignable
from perfdb.events.models import Event
from perfdb.jobs.models import Backfill, Notice
from perfdb.notify.interests import changes_for, wants
from perfdb.notify.models import Delivery, Subscription
from perfdb.notify.password_emails import is_account_email_wanted
from perfdb.notify.subscriptions import of_address, stopped_addresses
from perfdb.projects.models import Project
from perfdb.results.bulk import among

DIGEST_TIME = time(7, tzinfo=UTC)
# Not the domain of an address, and without the full stop that ends a sentence.
MENTION = re.compile(r"(?<![\w.+/-])@([\w.@+-]*\w)")
# An old alert that is touched again is no news to its commit's author.
MAX_CULPRIT_AGE = timedelta(days=14)

Kind, Reason = Delivery.Kind, Delivery.Reason


def emails_for(project: Project, events: Sequence[Event]) -> Iterator[Delivery]:
    """By the present state of what the events name. The outbox drops any that it has already."""
    active = project.subscriptions.exclude(member__user__is_active=False)
    # Immediate ones first, so that they win where one address has both kinds.
    subscriptions, people = list(active.order_by("digest", "id")), _reachable(project)
    entries = [event.data["trailentry"] for event in events if "trailentry" in event.data]
    for entry in TrailEntry.objects.filter(among("id", entries)).select_related("alert"):
        yield from _for_named(entry, people)
    ids = {event.data.get("alert", 0) for event in events if "trailentry" not in event.data}
    alerts = project.alerts.filter(among("id", ids)).exclude(announce_at=None)
    for alert in with_changes(alerts.order_by("id")):
        yield from _for_alert(alert, subscriptions, people)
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
    return [a for a in alerts if any(wants(subscription, each) for each in a.changes.all())]


def is_still_wanted(delivery: Delivery) -> bool:
    if delivery.kind == Kind.PASSWORD:
        return is_account_email_wanted(delivery)
    if not _may_be_emailed(delivery):
        return False
    if delivery.kind == Kind.REPORT:
        return of_address(delivery.project_id or 0, delivery.address).filter(weekly=True).exists()
    if delivery.alert_id is None or delivery.entry_id:
        return True
    alert = with_changes(Alert.objects.all()).get(pk=delivery.alert_id)
    if delivery.kind == Kind.RECOVERY:
        return alert.outcome == Alert.State.FIXED
    if delivery.kind == Kind.RELAPSE:
        return alert.is_unresolved
    # One that has recovered meanwhile is still sent, followed by its recovery.
    return (alert.is_unresolved or is_fixed(alert)) and bool(changes_for(delivery, alert))


def is_fixed(alert: Alert) -> bool:
    return not alert.withdrawn and alert.outcome == alert.state == Alert.State.FIXED


def _reachable(project: Project) -> list[User]:
    stopped = stopped_addresses(project.pk)
    people = assignable(project).exclude(email="")
    return [user for user in people if user.email.lower() not in stopped]


def _may_be_emailed(delivery: Delivery) -> bool:
    if (user := delivery.user) and delivery.project:
        return user in _reachable(delivery.project) and user.email.lower() == delivery.address
    subscription = delivery.subscription
    return subscription is not None and subscription.email.lower() == delivery.address


def _for_named(entry: TrailEntry, people: Sequence[User]) -> Iterator[Delivery]:
    """Whoever a person assigned, or mentioned in a comment."""
    kind, reason, names = Kind.ASSIGNED, Reason.ASSIGNEE, {entry.text.lower()}
    if entry.kind == TrailEntry.Kind.COMMENT:
        kind, reason = Kind.MENTIONED, Reason.MENTIONED
        names = set(MENTION.findall(entry.text.lower()))
    for user in people:
        if user.username.lower() in names and user.username != entry.actor:
            yield _personal(entry.alert, user, kind, reason, entry=entry)


def _for_alert(
    alert: Alert, subscriptions: Sequence[Subscription], people: Sequence[User]
) -> Iterator[Delivery]:
    # The thread of an alert that was merged into this one goes on as this one's.
    merged = Q(alert__merged_into=alert, sent_at__isnull=False)
    own = Delivery.objects.filter(Q(alert=alert) | merged, project=alert.project_id)
    firsts = own.filter(kind__in=(Kind.ALERT, Kind.ASSIGNED))
    if is_fixed(alert):
        yield from _replies(firsts, Kind.RECOVERY, alert=alert)
    elif alert.is_unresolved:
        before_split = Q(alert=alert.split_from_id or 0, sent_at__lt=alert.created_at)
        earlier = Delivery.objects.filter(merged | before_split, project=alert.project_id)
        told = set(earlier.values_list("address", flat=True))
        news = [*_for_people(alert, people), *_for_subscribers(alert, subscriptions)]
        yield from (each for each in news if each.address not in told)
        if alert.outcome == Alert.State.OPEN:
            recoveries = own.filter(alert=alert, kind=Kind.RECOVERY).exclude(sent_at=None)
            misled = firsts.filter(address__in=recoveries.values("address"))
            yield from _replies(misled, Kind.RELAPSE, alert=alert)


def _for_people(alert: Alert, people: Sequence[User]) -> Iterator[Delivery]:
    if people and timezone.now() - alert.created_at < MAX_CULPRIT_AGE:
        author = culprit_address(alert)
        authors = (user for user in people if user.email.lower() == author)
        yield from (_personal(alert, user, Kind.ALERT, Reason.AUTHOR) for user in authors)
    owners = owners_of(alert.project) if people else []
    earlier = {each.user_id for each in owners if each.created_at <= alert.created_at}
    found = {owner_of(owners, change.series) for change in alert.changes.all()} if owners else set()
    for user in people:
        if user in found and user.pk in earlier:
            yield _personal(alert, user, Kind.ALERT, Reason.OWNER)


def _for_subscribers(alert: Alert, subscriptions: Sequence[Subscription]) -> Iterator[Delivery]:
    for each in subscriptions:
        is_new = each.created_at <= alert.created_at
        wants_alerts = each.digest or not each.weekly
        if is_new and wants_alerts and any(wants(each, change) for change in alert.changes.all()):
            yield _email(each, Kind.ALERT, alert=alert)


def _replies(firsts: QuerySet[Delivery], kind: str, **about: object) -> Iterator[Delivery]:
    # One that is neither sent nor waiting was given up, so there is no thread to reply in.
    for first in firsts.exclude(sent_at=None, due_at=None).order_by("id"):
        fields = about | {"reply_to_id": first.message_id}
        if first.subscription:
            yield _email(first.subscription, kind, **fields)
        elif first.user and first.alert:
            yield _personal(first.alert, first.user, kind, first.reason, **fields)


def _personal(about: Alert, user: User, kind: str, reason: str, **fields: object) -> Delivery:
    fields = {"alert": about, "address": user.email.lower(), "due_at": timezone.now()} | fields
    return Delivery(project_id=about.project_id, user=user, kind=kind, reason=reason, **fields)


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
