"""Adding people to a project, by user name or by inviting an address."""

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.utils.crypto import get_random_string

from perfdb.accounts.addresses import is_confirmed
from perfdb.accounts.models import HandedLink
from perfdb.measure.errors import Conflict, InvalidInput
from perfdb.notify.password_emails import password_link, queue_invitation
from perfdb.projects.members import find_user, unused_username
from perfdb.projects.models import Member, Project, Role


@transaction.atomic
def add_member(project: Project, who: str, role: str) -> Member:
    """Give `role` to the account with this user name or email address.

    An unknown address gets a new account. Whoever has never signed in is sent an invitation.
    """
    who = who.strip()
    user = find_user(who) or _create_account(who)
    member, is_new = Member.objects.get_or_create(
        project=project, user=user, defaults={"role": role}
    )
    if not is_new:
        raise Conflict(f"{user.username} is a member already, as {member.role}", "user")
    if who.lower() != user.username.lower() and HandedLink.objects.filter(user=user).exists():
        raise Conflict(
            "the account with this address was handed over by a link, and may be someone else's; "
            "ask the address's owner to confirm it, or to tell you their user name",
            "user",
        )
    if may_be_invited(user):
        queue_invitation(user)
    return member


def may_be_invited(user: User) -> bool:
    return bool(user.email and user.is_active and not user.last_login)


def may_create_password_link(admin: User, user: User) -> bool:
    """A password link takes over the account, so it must give the admin nothing new."""
    administered = Member.objects.filter(user=admin, role=Role.ADMIN).values("project")
    elsewhere = user.memberships.exclude(project__in=administered)
    return admin.is_superuser or not (user.last_login or user.is_superuser or elsewhere.exists())


def hand_over_link(admin: User, user: User) -> str:
    """A password link for the admin to pass on. Using it confirms no address."""
    if not (admin.is_superuser or is_confirmed(user)):
        HandedLink.objects.get_or_create(user=user)
    return password_link(user)


def _create_account(email: str) -> User:
    try:
        validate_email(email)
    except ValidationError:
        raise InvalidInput("no such user; give an email address to invite one", "user") from None
    # User names show on public pages, so they must not be addresses.
    name = unused_username(email.partition("@")[0].lower()[:100])
    # An account whose password is marked unusable is a provider's, and gets no reset link.
    return User.objects.create_user(name, email, get_random_string(40))
