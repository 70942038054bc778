"""Requests to a forge's REST API: paging, redirects, rate limits and errors."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

import msgspec
import urllib3
from urllib3 import BaseHTTPResponse as Response
from urllib3.exceptions import HTTPError

from perfdb.client.api import connection_pool, retry_after
from perfdb.measure.errors import PerfdbError

T = TypeVar("T")
Guard = Callable[[], AbstractContextManager[object]]

TIMEOUT = urllib3.Timeout(connect=5.0, read=15.0)
MAX_SECONDS = 30.0
MAX_ANSWER_BYTES = 32 * 2**20
MAX_REDIRECTS = 3
MAX_PAGES = 50
MAX_MESSAGE_CHARS = 300
# GitHub asks for at least a minute where it names no time.
RATE_LIMIT_SECONDS = 60.0
NEXT_LINK = re.compile(r'<([^>]*)>\s*;\s*rel="next"')


class ForgeError(PerfdbError):
    """A call to a forge failed. The message never holds the token."""


class ForgeDown(ForgeError):
    """No call can succeed for now. `seconds` is how long the forge asked to be left alone."""

    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(message)
        self.seconds = seconds


class TokenRefused(ForgeDown):
    """The token is wrong, revoked or expired."""


class ForgeRefused(ForgeError):
    """The forge refused this one call."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Http:
    """It tries each call once. `guard` is entered around whatever opens a connection."""

    def __init__(self, url: str, token: str, guard: Guard = nullcontext) -> None:
        if not re.fullmatch(r"[!-~]+", token):
            raise TokenRefused("the token holds spaces or other characters that no token has")
        self.url, self._token, self._guard = url, token, guard
        self._pool = connection_pool(urllib3.util.parse_url(url))
        self.headers = {"Accept": "application/json", "User-Agent": "perfdb"}

    def get(self, path: str, shape: type[T], **query: object) -> T:
        return self._decode(self._call("GET", path, query)[1], shape)

    def send(self, method: str, path: str, shape: type[T], body: Mapping[str, Any]) -> T:
        return self._decode(self._call(method, path, {}, body)[1], shape)

    def delete(self, path: str) -> None:
        self._call("DELETE", path, {})

    def pages(self, path: str, shape: type[list[T]], **query: object) -> Iterator[T]:
        for _ in range(MAX_PAGES):
            response, content = self._call("GET", path, query)
            yield from self._decode(content, shape)
            if not (link := NEXT_LINK.search(response.headers.get("Link", ""))):
                return
            # Only its query is used: behind a proxy, a forge may not know its own address.
            query = dict(parse_qsl(urlsplit(link[1]).query))

    def _call(
        self, method: str, path: str, query: Mapping[str, object], body: object = None
    ) -> tuple[Response, bytes]:
        url = self.url + path + (f"?{urlencode(query)}" if query else "")
        for _ in range(MAX_REDIRECTS + 1):
            response, content = self._exchange(method, url, body)
            if response.status < 300:
                return response, content
            if not (location := response.get_redirect_location()):
                raise self._error(response, content)
            # A renamed repository redirects. The token must not follow to another host.
            url = urljoin(url, location)
            keeps_method = method == "GET" or response.status in (307, 308)
            if not (keeps_method and url.startswith(f"{self.url}/")):
                break
        raise ForgeDown(f"{self.url} redirects elsewhere; check the repository's address")

    def _exchange(self, method: str, url: str, body: object) -> tuple[Response, bytes]:
        headers = self.headers | {"Authorization": f"Bearer {self._token}"}
        deadline, content = time.monotonic() + MAX_SECONDS, bytearray()
        options: dict[str, Any] = {"timeout": TIMEOUT, "redirect": False, "preload_content": False}
        try:
            with self._guard():
                response = self._pool.request(method, url, json=body, headers=headers, **options)
                while chunk := response.read1(2**16):
                    content += chunk
                    if len(content) > MAX_ANSWER_BYTES or time.monotonic() > deadline:
                        response.close()
                        raise ForgeDown(f"the answer of {self.url} is too large or too slow")
        except (HTTPError, OSError) as error:
            raise ForgeDown(f"cannot reach {self.url}: {self._shown(str(error))}") from None
        response.release_conn()
        return response, bytes(content)

    def _decode(self, content: bytes, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(content, type=shape)
        except ValueError as error:
            reason = self._shown(str(error))
            raise ForgeDown(f"{self.url} does not answer as this forge would: {reason}") from None

    def _error(self, response: Response, content: bytes) -> ForgeError:
        status, headers = response.status, response.headers
        detail = self._shown(_detail(content) or response.reason or "no reason given")
        message = f"{detail} (HTTP {status})"
        used_up = "0" in (headers.get("X-RateLimit-Remaining"), headers.get("RateLimit-Remaining"))
        asked = retry_after(response)
        limited = used_up or asked is not None or "rate limit" in detail.lower()
        if status == 429 or (status == 403 and limited):
            reset = headers.get("X-RateLimit-Reset") or headers.get("RateLimit-Reset") or ""
            if asked is None and used_up and reset.isdecimal():
                asked = float(reset) - time.time()
            return ForgeDown(message, RATE_LIMIT_SECONDS if asked is None else asked)
        if status == 401:
            return TokenRefused(f"the token is wrong or has expired: {message}")
        # A 500 may be this call's alone, so it does not stop the others.
        if status == 408 or status > 500:
            return ForgeDown(message, asked or 0)
        return ForgeRefused(message, status)

    def _shown(self, text: str) -> str:
        printable = "".join(c if c.isprintable() else " " for c in text[:10_000])
        return printable.replace(self._token, "[token]")[:MAX_MESSAGE_CHARS]


def _detail(content: bytes) -> str:
    try:
        answer = msgspec.json.decode(content, type=dict[str, Any])
    except ValueError:
        return ""
    return str(
        answer.get("message") or answer.get("error_description") or answer.get("error") or ""
    )
