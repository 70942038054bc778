"""Some forms answer with a secret, as a redirect would have to keep that in a cookie or a session.
Reloading such an answer posts the form again."""

from django.http import HttpRequest
from django.utils.crypto import salted_hmac

MAX_REMEMBERED = 20


def is_repeated(request: HttpRequest) -> bool:
    """Whether this very form was handled before. Each rendering has a CSRF token of its own."""
    return request.method == "POST" and _digest(request) in request.session.get("posted", ())


def remember(request: HttpRequest) -> None:
    posted = [*request.session.get("posted", ()), _digest(request)]
    request.session["posted"] = posted[-MAX_REMEMBERED:]


def _digest(request: HttpRequest) -> str:
    return salted_hmac("posted", f"{request.path}?{request.POST.urlencode()}").hexdigest()
