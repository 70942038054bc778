import secrets
from email.utils import make_msgid
from urllib.parse import urlsplit

from django.conf import settings
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone

from perfdb.alerts.models import Alert, TrailEntry
from perfdb.jobs.models import Backfill, Notice
from perfdb.projects.models import Member, Project
from perfdb.results.models.gate import environment_pattern


def new_secret() -> str:
    return secrets.token_urlsafe(24)


def new_message_id() -> str:
    return make_msgid(domain=urlsplit(settings.PERFDB_URL).hostname)


class Subscription(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="subscriptions")
    member = models.ForeignKey(
        Member, models.CASCADE, null=True, help_text="Whose it is. It ends with the membership."
    )
    email = models.EmailField()
    pattern = models.CharField(max_length=500, default="*", help_text="Series names, as in rules.")
    environment = environment_pattern()
    min_size = models.FloatField(
        default=0, validators=[MinValueValidator(0)], help_text="A fraction: 0.05 is 5%."
    )
    digest = models.BooleanField(default=False, help_text="One message a day, not one an alert.")
    weekly = models.BooleanField(
        default=False, help_text="Last week's report each Monday, not one message an alert."
    )
    notices = models.BooleanField(default=True, help_text="Also when scheduled runs are missed.")
    secret = models.CharField(max_length=64, unique=True, default=new_secret)
    created_at = models.DateTimeField(default=timezone.now)


class UnsubscribeLink(models.Model):
    """The link of mail that has no subscription: one that has ended, or a person's own alerts."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    email = models.CharField(max_length=254, help_text="In lower case.")
    secret = models.CharField(max_length=64, unique=True, default=new_secret)
    stopped = models.BooleanField(default=False, help_text="No mail about its own alerts either.")


class EventType(models.TextChoices):
    """The events that a chat room or a webhook can ask for."""

    OPENED = "alert.opened", "An alert opens"
    FIXED = "alert.fixed", "An alert is fixed"
    REOPENED = "alert.reopened", "An alert is reopened"
    ACKNOWLEDGED = "alert.acknowledged", "An alert is acknowledged"
    ACCEPTED = "alert.accepted", "An alert is accepted"
    FALSE_ALARM = "alert.false_alarm", "An alert is a false alarm"
    WITHDRAWN = "alert.withdrawn", "An alert is withdrawn"
    RESTORED = "alert.restored", "An alert is restored"
    MISSED = "schedule.missed", "A schedule misses its runs"
    RESUMED = "schedule.resumed", "A schedule resumes"


TEST_EVENT = "channel.test"


def default_events() -> list[str]:
    return [each.value for each in (EventType.OPENED, EventType.FIXED, EventType.REOPENED)]


class Receiver(models.Model):
    """The other end of a chat or webhook channel. Pages and the API call it a channel."""

    class Kind(models.TextChoices):
        CHAT = "chat"
        WEBHOOK = "webhook"

    project = models.ForeignKey(Project, models.CASCADE, related_name="receivers")
    kind = models.CharField(max_length=16, choices=Kind)
    name = models.CharField(max_length=100, blank=True, help_text="Left empty, the service's name.")
    events = models.JSONField(default=default_events)
    pattern = models.CharField(max_length=500, default="*", help_text="Series names, as in rules.")
    environment = environment_pattern()
    min_size = models.FloatField(
        default=0, validators=[MinValueValidator(0)], help_text="A fraction: 0.05 is 5%."
    )
    paused = models.BooleanField(default=False, help_text="Events meanwhile are not sent to it.")
    created_at = models.DateTimeField(default=timezone.now)

    @property
    def destination(self) -> str | None:
        """The chat service or the webhook's host. None after an import, until it has a URL."""
        return self.secrets.destination if hasattr(self, "secrets") else None


class ReceiverSecrets(models.Model):
    """A table of its own, so that exports leave it out."""

    receiver = models.OneToOneField(
        Receiver, models.CASCADE, primary_key=True, related_name="secrets"
    )
    url = models.TextField()
    destination = models.TextField()
    signing_secret = models.CharField(max_length=64, blank=True)


class Delivery(models.Model):
    """One message for one address or receiver. An email's text is written only when it is sent, so
    that no password link is ever stored."""

    class Kind(models.TextChoices):
        ALERT = "alert"
        RECOVERY = "recovery"
        RELAPSE = "relapse"
        NOTICE = "notice"
        NOTICE_CLOSED = "notice_closed"
        BACKFILL = "backfill"
        REPORT = "report"
        PASSWORD = "password"
        ASSIGNED = "assigned"
        MENTIONED = "mentioned"
        EVENT = "event"

    class Reason(models.TextChoices):
        """Why a person is told, where no subscription asked for it."""

        OWNER = "owner", "You own these series."
        AUTHOR = "author", "You are the author of the commit where it began."
        ASSIGNEE = "assignee", "It is assigned to you."
        MENTIONED = "mentioned", "You were mentioned."

    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="deliveries")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    subscription = models.ForeignKey(Subscription, models.SET_NULL, null=True, related_name="+")
    receiver = models.ForeignKey(Receiver, models.CASCADE, null=True, related_name="deliveries")
    event_type = models.CharField(max_length=32, blank=True)
    payload = models.TextField(blank=True, help_text="For a receiver. Emptied once it is sent.")
    channel = models.CharField(max_length=16, default="email")
    address = models.CharField(max_length=254)
    kind = models.CharField(max_length=16, choices=Kind)
    alert = models.ForeignKey(Alert, models.CASCADE, null=True, related_name="+")
    notice = models.ForeignKey(Notice, models.CASCADE, null=True, related_name="+")
    entry = models.ForeignKey(TrailEntry, models.CASCADE, null=True, related_name="+")
    reason = models.CharField(max_length=16, choices=Reason, blank=True)
    backfill = models.ForeignKey(Backfill, models.CASCADE, null=True, related_name="+")
    week = models.DateTimeField(null=True, help_text="The start of the week that it reports.")
    digest = models.BooleanField(default=False)
    subject = models.TextField(blank=True, help_text="As it was sent, for the replies to repeat.")
    message_id = models.CharField(max_length=255, default=new_message_id)
    reply_to_id = models.CharField(max_length=255, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(null=True, help_text="Null once it is sent or given up.")
    attempts = models.IntegerField(default=0)
    sent_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["alert", "address", "kind"],
                name="alert_told_once",
                condition=~Q(kind__in=["assigned", "mentioned", "event"]),
            ),
            models.UniqueConstraint(fields=["notice", "address", "kind"], name="notice_told_once"),
            models.UniqueConstraint(fields=["backfill", "address"], name="backfill_told_once"),
            models.UniqueConstraint(fields=["project", "address", "week"], name="week_told_once"),
        ]
        # The outbox.
        indexes = [
            models.Index(fields=["due_at"], name="message_due", condition=Q(due_at__isnull=False))
        ]

    @property
    def state(self) -> str:
        if self.due_at is None:
            return "sent" if self.sent_at else "given_up"
        return "retrying" if self.error else "waiting"
