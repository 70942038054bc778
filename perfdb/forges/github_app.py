"""Signing in as a GitHub App, whose private key buys tokens that last an hour."""

import time
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from msgspec import Struct

from perfdb.client.forges.addresses import Address
from perfdb.client.forges.github import HEADERS
from perfdb.client.forges.http import Http, TokenRefused
from perfdb.projects.outbound import guarded

PERMISSIONS = {"contents": "read", "issues": "write", "pull_requests": "write", "statuses": "write"}
# A token must outlast the task that takes it.
MIN_LIFE = timedelta(minutes=10)
NOT_A_KEY = "this is not an App's private key; paste the whole .pem file"


class AppJson(Struct):
    slug: str


class InstallationJson(Struct):
    id: int


class TokenJson(Struct):
    token: str
    expires_at: datetime


class GitHubApp(NamedTuple):
    address: Address
    app_id: str
    key: str

    def account(self) -> str:
        return f"{self._as_app().get('/app', AppJson).slug}[bot]"

    def token(self) -> str:
        """For this one repository, and with no more rights than perfdb uses."""
        known = _tokens.get(self)
        if known is None or known.expires_at < datetime.now(UTC) + MIN_LIFE:
            http, path = self._as_app(), self.address.path
            installation = http.get(f"/repos/{path}/installation", InstallationJson).id
            wanted = {"repositories": [path.partition("/")[2]], "permissions": PERMISSIONS}
            route = f"/app/installations/{installation}/access_tokens"
            known = _tokens[self] = http.send("POST", route, TokenJson, wanted)
        return known.token

    def forget_token(self) -> None:
        _tokens.pop(self, None)

    def _as_app(self) -> Http:
        # Here, as its cryptography would slow every start of the service.
        import jwt

        # GitHub allows ten minutes, and advises dating it back in case the clocks differ.
        now = int(time.time())
        claims = {"iss": self.app_id, "iat": now - 60, "exp": now + 8 * 60}
        try:
            signed = jwt.encode(claims, self.key, "RS256")
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise TokenRefused(NOT_A_KEY) from None
        http = Http(self.address.api_url, signed, guarded)
        http.headers |= HEADERS
        return http


_tokens: dict[GitHubApp, TokenJson] = {}
