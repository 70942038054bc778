"""Every refusal is JSON: `{"detail": "field: reason", "field": "field"}`."""

from typing import Any

from django.core.exceptions import TooManyFieldsSent
from django.http import HttpRequest, JsonResponse, UnreadablePostError
from django.views.decorators.csrf import csrf_exempt
from msgspec import Struct
from rest_framework.exceptions import ValidationError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from perfdb.measure.errors import Conflict, InvalidInput, TooLarge


class Error(Struct):
    detail: str
    field: str | None = None


class LengthRequired(InvalidInput):
    pass


class WrongMediaType(InvalidInput):
    pass


STATUSES = {Conflict: 409, LengthRequired: 411, TooLarge: 413, WrongMediaType: 415}


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, UnreadablePostError):
        error = InvalidInput("the connection broke before all of it arrived", "body")
    elif isinstance(error, TooManyFieldsSent):
        error = InvalidInput("too many parameters", "query")
    elif isinstance(error, ValidationError):
        error = _first_error(error.detail)
    if isinstance(error, InvalidInput):
        status = next((code for kind, code in STATUSES.items() if isinstance(error, kind)), 400)
        return Response(Error(_printable(str(error)), _printable(error.field) or None), status)
    response = exception_handler(error, context)
    if response is not None:
        response.data = Error(_printable(str(response.data["detail"])))
    return response


@csrf_exempt
def no_such_route(request: HttpRequest, rest: str) -> JsonResponse:
    hint = "" if rest.endswith("/") else " Most routes end in a slash."
    detail = f"There is no such route; /api/docs/ lists them.{hint}"
    return JsonResponse({"detail": detail, "field": None}, status=404)


def _first_error(detail: Any, field: str = "") -> InvalidInput:
    if isinstance(detail, dict):
        key, inner = next(iter(detail.items()))
        step = f"[{key}]" if isinstance(key, int) else f".{key}"
        return _first_error(inner, field if key == "non_field_errors" else field + step)
    if isinstance(detail, list):
        return _first_error(next(filter(None, detail)), field)
    return InvalidInput(str(detail), field.lstrip(".") or "body")


def _printable(text: str) -> str:
    """A message may quote input that cannot be encoded."""
    return text.encode(errors="backslashreplace").decode()
