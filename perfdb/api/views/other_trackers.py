"""The upload routes of Codespeed and Conbench, so that their clients post here unchanged."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.core import signing
from django.http import HttpResponse, HttpResponseBase
from msgspec import Struct
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import NotAuthenticated, PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from perfdb.api.authentication import BearerAuthentication
from perfdb.api.json_and_paging import check_length, read_body
from perfdb.formats import codespeed, conbench
from perfdb.measure import limits
from perfdb.measure.codec import check_text, convert, load_json
from perfdb.measure.errors import InvalidInput
from perfdb.projects.access import BY_SCOPE, Can
from perfdb.projects.links import page_url
from perfdb.projects.models import Scope, Token
from perfdb.projects.tokens import find_by_digest, find_token
from perfdb.results.growing_runs import add_results

MAX_BODY_BYTES = 16 * limits.MIB
COOKIE = "perfdb_conbench"
NOT_TRACKED = "{branch} is not a tracked branch, so its results are a candidate and join no history"


class Credentials(Struct):
    password: str


class AddressAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[AnonymousUser, Token]:
        token = find_token((request.parser_context or {})["kwargs"]["token"])
        # An address ends up in configuration files and in proxies' logs.
        if token is None or token.scope != Scope.UPLOAD:
            raise PermissionDenied("The address must hold a token of the scope upload.")
        return AnonymousUser(), token


class ConbenchCookieAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[AnonymousUser, Token] | None:
        try:
            digest = signing.loads(request.COOKIES.get(COOKIE, ""), salt=COOKIE)
        except signing.BadSignature:
            return None
        return (AnonymousUser(), token) if (token := find_by_digest(digest)) else None

    def authenticate_header(self, request: Request) -> str:
        """With one, a refusal is a 401, on which the clients sign in again."""
        return "Bearer"


class CodespeedResults(APIView):
    authentication_classes = [AddressAuthentication]
    schema = None

    def post(self, request: Request, token: str, listed: str | None = None) -> HttpResponse:
        check_length(request, MAX_BODY_BYTES)
        read_body(request)
        project, form = _uploader(request).project, request._request.POST
        if listed and not form.get("json"):
            raise InvalidInput("this field of the form is required", "json")
        items = load_json(form.get("json", "")) if listed else [form.dict()]
        check_text(items, "json" if listed else "")
        runs = add_results(project, codespeed.read(items, project.tracks_branch, bool(listed)))
        notes = {NOT_TRACKED.format(branch=run.branch) for run in runs if run.kind == "candidate"}
        lines = [f"Stored: {page_url('run', project.slug, runs[-1].pk)}", *sorted(notes)]
        return HttpResponse("\n".join(lines), "text/plain; charset=utf-8", status=202)

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        """Codespeed's refusals are plain text."""
        if isinstance(response, Response) and response.exception:
            refusal, status = response, response.status_code
            response = HttpResponse(refusal.data.detail, "text/plain; charset=utf-8", status=status)
        return super().finalize_response(request, response, *args, **kwargs)


class ConbenchLogin(APIView):
    authentication_classes = []
    schema = None

    def post(self, request: Request) -> HttpResponseBase:
        check_length(request, limits.REQUEST_BYTES)
        token = find_token(convert(request.data, Credentials).password.strip())
        if token is None or Can.UPLOAD not in BY_SCOPE[token.scope]:
            raise InvalidInput("it must be a token of the scope upload or admin", "password")
        response = Response(status=204)
        value = signing.dumps(token.digest, salt=COOKIE)
        response.set_cookie(
            COOKIE, value, secure=request.is_secure(), httponly=True, samesite="Strict"
        )
        return response


class ConbenchResults(APIView):
    authentication_classes = [ConbenchCookieAuthentication, BearerAuthentication]
    schema = None

    def post(self, request: Request) -> Response:
        project = _uploader(request).project
        check_length(request, MAX_BODY_BYTES)
        quiet = timedelta(seconds=settings.PERFDB_QUIET_SECONDS)
        (run,) = add_results(project, [conbench.read(request.data)], quiet)
        # The clients take anything but a 201 for a failure, also on a retry.
        posted = convert(request.data, dict[str, Any])
        echoed = {key: posted.get(key) for key in ("run_id", "batch_id", "timestamp", "tags")}
        link = page_url("run", project.slug, run.pk)
        return Response({"id": str(run.pk), **echoed, "links": {"run": link}}, 201)


def _uploader(request: Request) -> Token:
    if not isinstance(request.auth, Token):
        raise NotAuthenticated("Sign in at /conbench/api/login/, with a token as the password.")
    if Can.UPLOAD not in BY_SCOPE[request.auth.scope]:
        raise PermissionDenied("This needs the scope upload or admin.")
    return request.auth
