"""Refusals that every route shares: an unreachable database, and a body that is too large."""

import logging
import sys
import time
from collections.abc import Callable

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.utils.deprecation import MiddlewareMixin
from django.views import defaults
from psycopg.errors import ReadOnlySqlTransaction

from perfdb.measure import limits

log = logging.getLogger(__name__)
requests = logging.getLogger("perfdb.requests")


def is_outage(error: BaseException | None) -> bool:
    """Causes count too: Django reports a session that it could not save as a bad request."""
    while error is not None:
        # A standby that has taken the server's address is read-only until it is promoted.
        if isinstance(error, OperationalError | InterfaceError | ReadOnlySqlTransaction):
            log.warning("the database is unavailable: %s", str(error).partition("\n")[0])
            return True
        error = error.__cause__ or error.__context__
    return False


class ErrorResponses(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        """Before any form is parsed, which happens ahead of signing in. The API has its own."""
        stated = request.META.get("CONTENT_LENGTH") or ""
        if not _is_api(request) and stated.isdecimal() and int(stated) > limits.REQUEST_BYTES:
            detail = f"The form is larger than the limit of {limits.REQUEST_BYTES:,} bytes."
            return _error_response(request, 413, detail)
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return _unavailable(request) if is_outage(error) else None


def log_requests(
    respond: Callable[[HttpRequest], HttpResponseBase],
) -> Callable[[HttpRequest], HttpResponseBase]:
    """One line a request, at the level DEBUG, without its query or headers."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        start = time.perf_counter()
        response = respond(request)
        facts = {
            "method": request.method,
            "path": request.path,
            "status": response.status_code,
            "seconds": round(time.perf_counter() - start, 4),
        }
        requests.debug("%(method)s %(path)r %(status)s %(seconds)s s", facts, extra=facts)
        return response

    return middleware


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if is_outage(exception):
        return _unavailable(request)
    if _is_api(request):
        detail = "The request is malformed, or its host is not PERFDB_URL's."
        return _error_response(request, 400, detail)
    return defaults.bad_request(request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    """Also for what a middleware raises, which `process_exception` never sees."""
    if is_outage(sys.exception()):
        return _unavailable(request)
    if _is_api(request):
        return _error_response(request, 500, "The service failed. Its log has the cause.")
    return defaults.server_error(request)


def _unavailable(request: HttpRequest) -> HttpResponse:
    response = _error_response(request, 503, "The database is unavailable. Try again shortly.")
    response["Retry-After"] = "5"
    return response


def _error_response(request: HttpRequest, status: int, detail: str) -> HttpResponse:
    if _is_api(request):
        return JsonResponse({"detail": detail, "field": None}, status=status)
    return HttpResponse(detail, "text/plain", status=status)


def _is_api(request: HttpRequest) -> bool:
    return request.path.startswith(("/api/", "/readyz", "/codespeed/", "/conbench/"))
