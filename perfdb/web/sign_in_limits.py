"""The limit on guessing passwords, and on having links sent by email."""

from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db.models import Count, Q
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import salted_hmac

from perfdb.projects.client_address import client_address
from perfdb.projects.members import find_user
from perfdb.web.models import Attempt

WINDOW_MINUTES = 15
# The lowest limit is for one account from one address, so a stranger does not lock its owner out.
MAX_ATTEMPTS = {"both": 5, "address": 50, "account": 100}


def count_attempt(request: HttpRequest, account: str) -> None:
    """Refuse an attempt past a limit, as a form's error. A refused one is not counted."""
    Attempt.objects.filter(made_at__lt=timezone.now() - timedelta(minutes=WINDOW_MINUTES)).delete()
    keys = _keys(request, account)
    # Stored before counting, so that attempts made at the same moment see each other.
    attempt = Attempt.objects.create(**keys)
    counts = Attempt.objects.aggregate(
        n_both=Count("pk", filter=Q(**keys)),
        **{f"n_{name}": Count("pk", filter=Q(**{name: key})) for name, key in keys.items()},
    )
    if any(counts[f"n_{name}"] > limit for name, limit in MAX_ATTEMPTS.items()):
        attempt.delete()
        raise ValidationError(f"Too many attempts. Try again in {WINDOW_MINUTES} minutes.", "limit")


def with_limit_status(response: HttpResponse, form: BaseForm) -> HttpResponse:
    if any(form.has_error(field, "limit") for field in form.errors):
        response.status_code, response["Retry-After"] = 429, str(WINDOW_MINUTES * 60)
    return response


def clear_attempts(request: HttpRequest, account: str) -> None:
    Attempt.objects.filter(**_keys(request, account)).delete()


def _keys(request: HttpRequest, account: str) -> dict[str, str]:
    # With the password's hash in the key, a new password ends the lockout, however it was set.
    user = find_user(account)
    name = f"{user.pk} {user.password}" if user else account.casefold()
    named = {"account": name, "address": client_address(request)}
    return {name: salted_hmac("attempt", text).hexdigest() for name, text in named.items()}
