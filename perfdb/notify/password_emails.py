"""The email with which someone chooses a password. Its link is made only when it is sent."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode

from perfdb.notify.models import Delivery
from perfdb.projects.celery_wakeups import wake
from perfdb.projects.links import page_url
from perfdb.queues.celery_app import DELIVER

MAX_DELAY = timedelta(days=1)


def password_link(user: User) -> str:
    """Where the user can choose a password, once."""
    uid = urlsafe_base64_encode(str(user.pk).encode())
    return page_url("set-password", uid, default_token_generator.make_token(user))


def queue_password_email(user: User) -> None:
    kind = Delivery.Kind.PASSWORD
    Delivery.objects.create(kind=kind, user=user, address=user.email, due_at=timezone.now())
    wake(DELIVER)


def may_reset_password(delivery: Delivery) -> bool:
    user, recent = delivery.user, timezone.now() - delivery.created_at < MAX_DELAY
    return user is not None and recent and user.is_active and user.email == delivery.address
