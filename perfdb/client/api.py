"""Requests to a perfdb server. They are retried, so each must be safe to send twice."""

import os
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Self
from urllib.parse import unquote, urlencode
from urllib.request import getproxies, proxy_bypass

import tenacity
import urllib3
from urllib3 import BaseHTTPResponse as Response
from urllib3.exceptions import HTTPError

from perfdb.measure.errors import InvalidInput, PerfdbError
from perfdb.measure.times import parse_time

DEFAULT_URL = "http://localhost:8000"
ATTEMPTS = 6
MAX_WAIT_SECONDS = 120.0
TIMEOUT = urllib3.Timeout(connect=10.0, read=300.0)
BACK_OFF = tenacity.wait_exponential(multiplier=0.5, max=30) + tenacity.wait_random(0, 0.25)


class Unreachable(PerfdbError):
    """The server gave no usable answer, however often it was asked."""


class Refused(PerfdbError):
    """The server answered that the request is wrong, so asking again would not help."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _Busy(Exception):
    def __init__(self, response: Response) -> None:
        super().__init__(_describe(response))
        self.seconds = retry_after(response)


class Client:
    def __init__(self, url: str, token: str | None) -> None:
        self.url = url.strip().rstrip("/").removesuffix("/api/v1")
        token = (token or "").strip()
        if not re.fullmatch(r"[!-~]*", token):
            raise PerfdbError("the token holds spaces or other characters that no token has")
        try:
            address = urllib3.util.parse_url(self.url)
        except ValueError:
            raise PerfdbError("the server's address is not valid") from None
        if address.scheme not in ("http", "https") or not address.host:
            raise PerfdbError("the server's address must start with http:// or https://")
        self._address = address._replace(auth=None).url
        self._headers = {"Accept": "application/json", "Accept-Encoding": "gzip"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self._headers |= urllib3.make_headers(basic_auth=address.auth and unquote(address.auth))
        self._http = connection_pool(address)

    @classmethod
    def from_environment(cls) -> Self:
        """A client for `PERFDB_URL` (by default, that of `perfdb up`) with `PERFDB_TOKEN`."""
        return cls(os.environ.get("PERFDB_URL") or DEFAULT_URL, os.environ.get("PERFDB_TOKEN"))

    def request(
        self,
        method: str,
        path: str,
        *,
        json: Any = None,
        content: bytes | None = None,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        attempts: int = ATTEMPTS,
    ) -> Any:
        """The JSON answer (None if it is empty) from `path`, which is under /api/v1/."""
        query = urlencode({key: each for key, each in (params or {}).items() if each is not None})
        url = f"{self._address}/api/v1/{path}" + (f"?{query}" if query else "")
        sent = urllib3.HTTPHeaderDict(self._headers) | (headers or {})

        def send() -> Response:
            response = self._http.request(
                method, url, json=json, body=content, headers=sent, redirect=False
            )
            if response.status in (408, 429) or response.status >= 500:
                raise _Busy(response)
            return response

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type((HTTPError, _Busy)),
            stop=tenacity.stop_after_attempt(attempts),
            wait=_wait,
            reraise=True,
        )
        try:
            response = retrying(send)
        except (HTTPError, _Busy) as error:
            cause = str(error) or type(error).__name__
            raise Unreachable(f"cannot reach {self._address} ({attempts} tries): {cause}") from None
        if _is_from_proxy(response):
            raise Unreachable(f"no perfdb answers at {self._address}: {_describe(response)}")
        if response.status >= 300:
            raise Refused(_describe(response), response.status)
        try:
            return response.json() if response.data else None
        except ValueError:
            raise Unreachable(f"{self._address} did not answer in JSON; check PERFDB_URL") from None


def connection_pool(address: urllib3.util.Url) -> urllib3.PoolManager:
    """It follows HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY."""
    options: dict[str, Any] = {"timeout": TIMEOUT, "retries": False, "maxsize": 10}
    proxies = getproxies()
    named = proxies.get(str(address.scheme)) or proxies.get("all")
    if not named or proxy_bypass(str(address.netloc)):
        return urllib3.PoolManager(**options)
    try:
        proxy = urllib3.util.parse_url(named if "://" in named else f"http://{named}")
        login = urllib3.make_headers(proxy_basic_auth=proxy.auth and unquote(proxy.auth))
        return urllib3.ProxyManager(proxy.url, proxy_headers=login, **options)
    except ValueError:
        raise PerfdbError("the proxy's address must be an http:// or https:// URL") from None


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = error.seconds if isinstance(error, _Busy) else None
    return BACK_OFF(state) if asked is None else min(max(asked, 0.0), MAX_WAIT_SECONDS)


def retry_after(response: Response) -> float | None:
    text = response.headers.get("Retry-After", "").strip()
    if text.isdecimal():
        return float(text)
    try:
        return (parse_time(text, "Retry-After") - datetime.now(UTC)).total_seconds()
    except InvalidInput:
        return None


def _is_from_proxy(response: Response) -> bool:
    """A proxy redirects or gives a bare 404 while the service is down, which is no refusal."""
    return 300 <= response.status < 400 or (response.status == 404 and _detail(response) is None)


def _detail(response: Response) -> str | None:
    try:
        return str(response.json()["detail"])
    except (ValueError, KeyError, TypeError):
        return None


def _describe(response: Response) -> str:
    if location := response.get_redirect_location():
        # Following it would turn a POST into a GET, or take the token to another host.
        detail = f"the server redirects to {location}; correct PERFDB_URL"
    else:
        detail = _detail(response) or response.reason or "no reason given"
    hint = "; check PERFDB_TOKEN" if response.status == 401 else ""
    return f"{detail} (HTTP {response.status}{hint})"
