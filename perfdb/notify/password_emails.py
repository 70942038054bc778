"""Email about one's account: a password link, an invitation, or a link that confirms an address.

All are deliveries of the kind `password`, told apart by their subject. A link is made only when
its message is sent.
"""

from datetime import timedelta

from allauth.account.models import EmailAddress, EmailConfirmationHMAC
from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.tokens import PasswordResetTokenGenerator, default_token_generator
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode

from perfdb.notify.models import Delivery
from perfdb.projects.celery_wakeups import wake
from perfdb.projects.links import page_url
from perfdb.queues.celery_app import DELIVER

MAX_DELAY = timedelta(days=1)

PASSWORD = "Choose your perfdb password"
INVITATION = "You are invited to perfdb"
CONFIRMATION = "Confirm your address for perfdb"


class EmailedTokens(PasswordResetTokenGenerator):
    """No admin is ever shown one of these, so using one proves that the address is one's own."""

    key_salt = "perfdb.emailed-password-link"


def password_link(user: User, tokens: PasswordResetTokenGenerator = default_token_generator) -> str:
    """Where the user can choose a password, once."""
    uid = urlsafe_base64_encode(str(user.pk).encode())
    return page_url("set-password", uid, tokens.make_token(user))


def queue_password_email(user: User) -> None:
    _queue(user, user.email, PASSWORD)


def queue_invitation(user: User) -> None:
    _queue(user, user.email, INVITATION)


def queue_confirmation(user: User, address: str) -> None:
    _queue(user, address, CONFIRMATION)


def is_account_email_wanted(delivery: Delivery) -> bool:
    user, recent = delivery.user, timezone.now() - delivery.created_at < MAX_DELAY
    if user is None or not (recent and user.is_active):
        return False
    if delivery.subject == CONFIRMATION:
        return _waiting_address(delivery) is not None
    if delivery.subject == INVITATION and (user.last_login or not user.memberships.exists()):
        return False
    return user.email == delivery.address


def account_email(delivery: Delivery, user: User) -> tuple[str, str]:
    """Its subject and text."""
    if delivery.subject == CONFIRMATION:
        key = EmailConfirmationHMAC(_waiting_address(delivery)).key
        template, link = "confirm_address", page_url("confirm-address", key)
    else:
        template = "invitation" if delivery.subject == INVITATION else "password"
        link = password_link(user, EmailedTokens())
    apps = [app for kind in settings.SOCIALACCOUNT_PROVIDERS.values() for app in kind["APPS"]]
    context = {"user": user, "link": link, "providers": [app["name"] for app in apps]}
    return delivery.subject or PASSWORD, render_to_string(
        f"mail/{template}.txt", context | {"sign_in": page_url("sign-in")}
    )


def _queue(user: User, address: str, subject: str) -> None:
    kind, now = Delivery.Kind.PASSWORD, timezone.now()
    Delivery.objects.create(kind=kind, user=user, address=address, subject=subject, due_at=now)
    wake(DELIVER)


def _waiting_address(delivery: Delivery) -> EmailAddress | None:
    own = EmailAddress.objects.filter(user=delivery.user)
    return own.filter(email=delivery.address, verified=False).first()
