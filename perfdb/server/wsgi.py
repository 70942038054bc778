"""The WSGI application."""

import contextlib
import time
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application

from perfdb.server import tune_interpreter, use_settings
from perfdb.server.garbage import defer_collections, serving

DRAIN_SECONDS = 60

use_settings()
django_application = get_wsgi_application()
tune_interpreter()
import_module(settings.ROOT_URLCONF)
defer_collections()


def application(environ: dict[str, Any], start_response: Any) -> Iterator[bytes]:
    with serving():
        yield from _respond(environ, start_response)


def _respond(environ: dict[str, Any], start_response: Any) -> Iterator[bytes]:
    response = django_application(environ, start_response)
    with contextlib.closing(response):
        yield from response
    # A static file comes wrapped, with no status, and is never a refusal.
    refused = getattr(response, "status_code", 200) >= 400
    if refused and (connection := environ.get("gunicorn.socket")):
        # Most clients read nothing until they have sent everything. Closing on an unread body
        # would show them a broken pipe in place of the refusal.
        deadline = time.monotonic() + DRAIN_SECONDS
        connection.settimeout(2)
        with contextlib.suppress(OSError):
            while time.monotonic() < deadline and environ["wsgi.input"].read(65_536):
                pass
        connection.settimeout(None)
