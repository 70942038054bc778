"""The WSGI application."""

import contextlib
import gc
import time
from collections.abc import Iterator
from typing import Any

from django.core.wsgi import get_wsgi_application

from perfdb.site import use_settings

DRAIN_SECONDS = 10

use_settings()
django_application = get_wsgi_application()
# An upload makes tens of thousands of objects and no cycles. At the default threshold of 700 the
# collector would run all the way through it.
gc.set_threshold(50_000)


def application(environ: dict[str, Any], start_response: Any) -> Iterator[bytes]:
    response = django_application(environ, start_response)
    with contextlib.closing(response):
        yield from response
    if response.status_code >= 400 and (connection := environ.get("gunicorn.socket")):
        # Most clients read nothing until they have sent everything. Closing on an unread body
        # would show them a broken pipe in place of the refusal.
        deadline = time.monotonic() + DRAIN_SECONDS
        connection.settimeout(2)
        with contextlib.suppress(OSError):
            while time.monotonic() < deadline and environ["wsgi.input"].read(65_536):
                pass
        connection.settimeout(None)
