"""Django's mail settings from EMAIL_URL."""

from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from perfdb.measure.errors import InvalidInput

PORTS = {"smtp": 25, "smtp+tls": 587, "smtps": 465, "smtp+ssl": 465}


def mail_settings(url: str) -> dict[str, Any]:
    try:
        address = urlsplit(url)
        settings: dict[str, Any] = environ.Env.email_url_config(url)
    except (ImproperlyConfigured, ValueError):
        # Not the library's own message, which can quote part of the password.
        reason = "write it like smtp+tls://user:password@host:587, with / # and ? percent-encoded"
        raise InvalidInput(reason, "EMAIL_URL") from None
    port = address.port or PORTS.get(address.scheme)
    if address.scheme == "smtps" and port == PORTS["smtps"]:
        # The library reads smtps as STARTTLS, which no server speaks on this port.
        settings |= {"EMAIL_USE_TLS": False, "EMAIL_USE_SSL": True}
    return settings | {"EMAIL_PORT": port}
