"""A person's email address.

Mail goes to `User.email`, and admins find people by it. So nobody can put an address there by
themselves: a new one waits as allauth's unverified `EmailAddress` until its link is opened.
"""

from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.models import User
from django.db import transaction

from perfdb.accounts.models import HandedLink
from perfdb.measure.errors import Conflict
from perfdb.notify.password_emails import queue_confirmation
from perfdb.notify.subscriptions import of_address, set_own_alerts_stopped, stopped_addresses
from perfdb.projects.access import own_projects

TAKEN = "Another account has this address. To get into that one, reset its password."


def is_confirmed(user: User) -> bool:
    return bool(EmailAddress.objects.filter(user=user, email=user.email.lower(), verified=True))


def waiting_address(user: User) -> str:
    waiting = EmailAddress.objects.get_new(user)
    return waiting.email if waiting else ""


@transaction.atomic
def request_address(user: User, email: str) -> None:
    """Send a link to the address. It says nothing of whether another account has it."""
    EmailAddress.objects.filter(user=user, verified=False).exclude(email=email).delete()
    if EmailAddress.objects.get_or_create(user=user, email=email)[0].verified:
        raise Conflict("this is your address already", "email")
    queue_confirmation(user, email)


@transaction.atomic
def change_address(user: User, email: str) -> None:
    """For an address whose link was opened while signed in. Subscriptions move with it."""
    old = user.email.lower()
    if old != email and User.objects.filter(email__iexact=email).exists():
        raise Conflict(TAKEN)
    user.email = email
    user.save(update_fields=["email"])
    if not confirm_address(user):
        raise Conflict(TAKEN)
    EmailAddress.objects.filter(user=user).exclude(email=email).delete()
    for project in own_projects(user) if old not in ("", email) else ():
        member = project.members.filter(user=user).first()
        of_address(project.pk, old).update(email=email, member=member)
        if old in stopped_addresses(project.pk):
            set_own_alerts_stopped(project.pk, email, stopped=True)


@transaction.atomic
def confirm_address(user: User) -> bool:
    """Record that `user.email` is theirs. False if another account has confirmed it."""
    email = user.email.lower()
    if EmailAddress.objects.filter(email=email, verified=True).exclude(user=user):
        return False
    EmailAddress.objects.filter(user=user, verified=True).exclude(email=email).delete()
    confirmed = {"verified": True, "primary": True}
    EmailAddress.objects.update_or_create(user=user, email=email, defaults=confirmed)
    HandedLink.objects.filter(user=user).delete()
    return True


@transaction.atomic
def confirm_by_password_email(user: User) -> None:
    """The address's owner has set the password. Whoever had the account before keeps no way in."""
    if not is_confirmed(user):
        SocialAccount.objects.filter(user=user).delete()
    EmailAddress.objects.filter(user=user, verified=False).delete()
    confirm_address(user)
