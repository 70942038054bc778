"""Who is asking, and how often."""

import copy
import time
from typing import Any

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.core.cache import cache
from django.http import QueryDict
from rest_framework.authentication import BaseAuthentication, SessionAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from perfdb.projects.access import Visitor
from perfdb.projects.client_address import client_address
from perfdb.projects.models import Token
from perfdb.projects.tokens import find_token


def visitor(request: Request) -> Visitor:
    return request.auth if isinstance(request.auth, Token) else request.user


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[AnonymousUser, Token] | None:
        header = request.META.get("HTTP_AUTHORIZATION")
        if not header:
            return None
        scheme, _, secret = header.strip().partition(" ")
        if scheme.lower() != "bearer" or not secret:
            raise AuthenticationFailed("Send the token as `Authorization: Bearer TOKEN`.")
        if token := find_token(secret.strip()):
            return AnonymousUser(), token
        raise AuthenticationFailed("The token is unknown, or was revoked.")

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class CookieAuthentication(SessionAuthentication):
    def enforce_csrf(self, request: Request) -> None:
        """The token must come in its header. DRF would parse the whole body to look for it there,
        before anyone has checked its size, or that the visitor may send one."""
        bodiless: Any = copy.copy(request._request)
        bodiless.POST = QueryDict()
        super().enforce_csrf(bodiless)


class RequestRateThrottle(BaseThrottle):
    """A count for each minute. DRF's own throttles keep every request's time, which is too slow
    at this rate. The cache is the process's own, so each web process allows the full rate."""

    def allow_request(self, request: Request, view: Any) -> bool:
        who = visitor(request)
        name = f"{type(who).__name__}:{who.pk}" if who.pk else client_address(request)
        key = f"rate:{name}:{time.time() // 60}"
        count = cache.get(key, 0) + 1
        cache.set(key, count, 60)
        return bool(count <= settings.PERFDB_REQUESTS_PER_MINUTE)

    def wait(self) -> float:
        return 60 - time.time() % 60
