"""Posts events as Standard Webhooks: signed JSON, with an id that a retry repeats."""

import base64
import secrets
from datetime import datetime
from http import HTTPStatus
from urllib.parse import urlsplit

import msgspec
from django.utils import timezone

from perfdb.measure.errors import InvalidInput
from perfdb.notify.channels import NotTaken
from perfdb.notify.models import Delivery, ReceiverSecrets
from perfdb.projects.outbound import refuse_private_host

TIMEOUT_SECONDS = 15


class Gone(NotTaken):
    """The receiver wants no more deliveries."""


class TooLarge(NotTaken):
    """The receiver will never take this one."""


def new_signing_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def check_url(url: str) -> str:
    """Its host, if it is a URL that may be called."""
    try:
        parts = urlsplit(url)
        host = parts.hostname if parts.scheme in ("http", "https") and parts.port != 0 else None
    except ValueError:
        host = None
    if not host:
        raise InvalidInput("write it like https://example.com/hooks/perfdb", "url")
    refuse_private_host(host, "url")
    return host


def payload(event_type: str, time: datetime, data: object) -> str:
    body = {"type": event_type, "timestamp": time, "data": data}
    return msgspec.json.encode(body, enc_hook=str).decode()


def post(to: ReceiverSecrets, delivery: Delivery) -> None:
    import requests
    from standardwebhooks import Webhook

    now, body = timezone.now(), delivery.payload.encode()
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "perfdb",
        "webhook-id": delivery.message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(to.signing_secret).sign(delivery.message_id, now, body),
    }
    try:
        with requests.Session() as session:
            # Not `session.post`, which would add a login from the server's own .netrc, and would
            # read the body of a redirect, however long.
            request = requests.Request("POST", to.url, headers, data=body).prepare()
            options = session.merge_environment_settings(to.url, {}, True, None, None)
            with session.get_adapter(to.url).send(
                request, timeout=TIMEOUT_SECONDS, **options
            ) as answer:
                status = answer.status_code
    # The library's own messages quote the URL.
    except requests.exceptions.SSLError:
        raise NotTaken("TLS failed, or its certificate is not trusted") from None
    except requests.Timeout:
        raise NotTaken(f"no answer within {TIMEOUT_SECONDS} seconds") from None
    except requests.ConnectionError:
        raise NotTaken("it could not be reached, or closed the connection") from None
    if status == HTTPStatus.GONE:
        raise Gone("it answered 410, so the channel was paused")
    if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        raise TooLarge(f"it answered 413 to {len(body):,} bytes")
    if not 200 <= status < 300:
        hint = ", and redirects are not followed" if 300 <= status < 400 else ""
        raise NotTaken(f"it answered {status}{hint}")
