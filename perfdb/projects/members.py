"""Finding people, and naming their accounts."""

from django.contrib.auth.models import User
from django.utils.crypto import get_random_string


def find_user(who: str) -> User | None:
    """By user name, or else by email address."""
    who = who.strip()
    lookups = ["username", "username__iexact", *["email__iexact"] * ("@" in who)]
    found = (User.objects.filter(**{each: who}).order_by("pk").first() for each in lookups)
    return next(filter(None, found), None)


def unused_username(wanted: str) -> str:
    name = wanted
    while User.objects.filter(username__iexact=name).exists():
        name = f"{wanted[:140]}-{get_random_string(4, '0123456789')}"
    return name
