"""Adding people to a project."""

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.utils.crypto import get_random_string

from perfdb.measure.errors import Conflict, InvalidInput
from perfdb.projects.models import Member, Project, Role


@transaction.atomic
def add_member(project: Project, who: str, role: str) -> Member:
    """Give `role` to the account with this user name or email address.

    An unknown address gets a new account, whose owner chooses a password by password reset.
    """
    user = find_user(who) or _create_account(who.strip())
    member, is_new = Member.objects.get_or_create(
        project=project, user=user, defaults={"role": role}
    )
    if not is_new:
        raise Conflict(f"{user.username} is a member already, as {member.role}", "user")
    return member


def find_user(who: str) -> User | None:
    """By user name, or else by email address."""
    who = who.strip()
    lookups = ["username", "username__iexact", *["email__iexact"] * ("@" in who)]
    found = (User.objects.filter(**{each: who}).order_by("pk").first() for each in lookups)
    return next(filter(None, found), None)


def may_create_password_link(admin: User, user: User) -> bool:
    """A password link takes over the account, so it must give the admin nothing new."""
    administered = Member.objects.filter(user=admin, role=Role.ADMIN).values("project")
    elsewhere = user.memberships.exclude(project__in=administered)
    return admin.is_superuser or not (user.last_login or user.is_superuser or elsewhere.exists())


def unused_username(wanted: str) -> str:
    name = wanted
    while User.objects.filter(username__iexact=name).exists():
        name = f"{wanted[:140]}-{get_random_string(4, '0123456789')}"
    return name


def _create_account(email: str) -> User:
    try:
        validate_email(email)
    except ValidationError:
        raise InvalidInput("no such user; give an email address to invite one", "user") from None
    # User names show on public pages, so they must not be addresses.
    name = unused_username(email.partition("@")[0].lower()[:100])
    # Django sends no reset link to an account whose password is marked unusable.
    return User.objects.create_user(name, email, get_random_string(40))
