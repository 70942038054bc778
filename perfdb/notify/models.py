import secrets
from email.utils import make_msgid
from urllib.parse import urlsplit

from django.conf import settings
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone

from perfdb.alerts.models import Alert
from perfdb.jobs.models import Backfill, Notice
from perfdb.projects.models import Member, Project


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
    min_size = models.FloatField(
        default=0, validators=[MinValueValidator(0)], help_text="A fraction: 0.05 is 5%."
    )
    digest = models.BooleanField(default=False, help_text="One message a day, not one an alert.")
    notices = models.BooleanField(default=True, help_text="Also when scheduled runs are missed.")
    secret = models.CharField(max_length=64, unique=True, default=new_secret)
    created_at = models.DateTimeField(default=timezone.now)


class Delivery(models.Model):
    """One message for one address. Its text is written only when it is sent, so that no password
    link is ever stored."""

    class Kind(models.TextChoices):
        ALERT = "alert"
        RECOVERY = "recovery"
        RELAPSE = "relapse"
        NOTICE = "notice"
        NOTICE_CLOSED = "notice_closed"
        BACKFILL = "backfill"
        PASSWORD = "password"

    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="deliveries")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    subscription = models.ForeignKey(Subscription, models.SET_NULL, null=True, related_name="+")
    channel = models.CharField(max_length=16, default="email")
    address = models.CharField(max_length=254)
    kind = models.CharField(max_length=16, choices=Kind)
    alert = models.ForeignKey(Alert, models.CASCADE, null=True, related_name="+")
    notice = models.ForeignKey(Notice, models.CASCADE, null=True, related_name="+")
    backfill = models.ForeignKey(Backfill, models.CASCADE, null=True, related_name="+")
    digest = models.BooleanField(default=False)
    message_id = models.CharField(max_length=255, default=new_message_id)
    reply_to_id = models.CharField(max_length=255, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(null=True, help_text="Null once it is sent or given up.")
    attempts = models.IntegerField(default=0)
    sent_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["alert", "address", "kind"], name="alert_told_once"),
            models.UniqueConstraint(fields=["notice", "address", "kind"], name="notice_told_once"),
            models.UniqueConstraint(fields=["backfill", "address"], name="backfill_told_once"),
        ]
        # The outbox.
        indexes = [
            models.Index(fields=["due_at"], name="message_due", condition=Q(due_at__isnull=False))
        ]
