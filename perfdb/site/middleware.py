"""An unreachable database is a 503 that clients retry, never a 500."""

import logging

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.deprecation import MiddlewareMixin

log = logging.getLogger(__name__)


class DatabaseDown(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, OperationalError | InterfaceError):
            return None
        log.warning("the database is unavailable: %s", str(error).partition("\n")[0])
        detail = "The database is unavailable. Try again shortly."
        headers = {"Retry-After": "5"}
        if request.path.startswith("/api/"):
            return JsonResponse({"detail": detail}, status=503, headers=headers)
        return HttpResponse(detail, "text/plain", status=503, headers=headers)
