"""Requests to a perfdb server. They are retried, so each must be safe to send twice."""

import os
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Self

import httpx
import tenacity

from perfdb.measure.errors import InvalidInput, PerfdbError
from perfdb.measure.times import parse_time

DEFAULT_URL = "http://localhost:8000"
ATTEMPTS = 6
LONGEST_WAIT = 120.0
TIMEOUT = httpx.Timeout(300.0, connect=10.0)
BACK_OFF = tenacity.wait_exponential(multiplier=0.5, max=30) + tenacity.wait_random(0, 0.25)


class Unreachable(PerfdbError):
    """The server gave no usable answer, however often it was asked."""


class Refused(PerfdbError):
    """The server answered that the request is wrong, so asking again would not help."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _Busy(Exception):
    def __init__(self, response: httpx.Response) -> None:
        super().__init__(_describe(response))
        self.seconds = _retry_after(response)


class Client:
    def __init__(self, url: str, token: str | None) -> None:
        self.url = url.strip().rstrip("/").removesuffix("/api/v1")
        token = (token or "").strip()
        if not re.fullmatch(r"[!-~]*", token):
            raise PerfdbError("the token holds spaces or other characters that no token has")
        try:
            address = httpx.URL(f"{self.url}/api/v1/")
        except httpx.InvalidURL as error:
            raise PerfdbError(f"the server's address is not valid: {error}") from None
        if address.scheme not in ("http", "https") or not address.host:
            raise PerfdbError("the server's address must start with http:// or https://")
        self._shown = str(address.copy_with(userinfo=b"")).removesuffix("/api/v1/")
        headers = {"Accept": "application/json"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        self._http = httpx.Client(base_url=address, headers=headers, timeout=TIMEOUT)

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
        query = {key: value for key, value in (params or {}).items() if value is not None}

        def send() -> httpx.Response:
            response = self._http.request(
                method, path, json=json, content=content, params=query or None, headers=headers
            )
            if response.status_code in (408, 429) or response.is_server_error:
                raise _Busy(response)
            return response

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type((httpx.RequestError, _Busy)),
            stop=tenacity.stop_after_attempt(attempts),
            wait=_wait,
            reraise=True,
        )
        try:
            response = retrying(send)
        except (httpx.RequestError, _Busy) as error:
            cause = str(error) or type(error).__name__
            raise Unreachable(f"cannot reach {self._shown} ({attempts} tries): {cause}") from None
        if _from_elsewhere(response):
            raise Unreachable(f"no perfdb answers at {self._shown}: {_describe(response)}")
        if not response.is_success:
            raise Refused(_describe(response), response.status_code)
        try:
            return response.json() if response.content else None
        except ValueError:
            raise Unreachable(f"{self._shown} did not answer in JSON; check PERFDB_URL") from None


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = error.seconds if isinstance(error, _Busy) else None
    return BACK_OFF(state) if asked is None else min(max(asked, 0.0), LONGEST_WAIT)


def _retry_after(response: httpx.Response) -> float | None:
    text = response.headers.get("Retry-After", "").strip()
    if text.isdecimal():
        return float(text)
    try:
        return (parse_time(text, "Retry-After") - datetime.now(UTC)).total_seconds()
    except InvalidInput:
        return None


def _from_elsewhere(response: httpx.Response) -> bool:
    """A proxy answers so while the service is down. A worker must not take that for a refusal."""
    return response.is_redirect or (response.status_code == 404 and _detail(response) is None)


def _detail(response: httpx.Response) -> str | None:
    try:
        return str(response.json()["detail"])
    except (ValueError, KeyError, TypeError):
        return None


def _describe(response: httpx.Response) -> str:
    if response.has_redirect_location:
        # Following it would turn a POST into a GET, or take the token to another host.
        detail = f"the server redirects to {response.headers['Location']}; correct PERFDB_URL"
    else:
        detail = _detail(response) or response.reason_phrase
    hint = "; check PERFDB_TOKEN" if response.status_code == 401 else ""
    return f"{detail} (HTTP {response.status_code}{hint})"
