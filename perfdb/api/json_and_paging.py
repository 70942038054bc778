"""JSON in and out, and paging."""

from typing import Any

import msgspec
from django.core.exceptions import ValidationError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.pagination import CursorPagination
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from perfdb.api.errors import LengthRequired
from perfdb.measure.codec import check_text, load_json
from perfdb.measure.errors import InvalidInput
from perfdb.measure.limit_checks import check_bytes
from perfdb.projects.links import absolute


def stated_length(request: Request) -> int | None:
    stated = request.META.get("CONTENT_LENGTH") or ""
    return int(stated) if stated.isdecimal() else None


def check_length(request: Request, max_bytes: int) -> None:
    """Before any of the body is read."""
    stated = stated_length(request)
    if stated is None and "HTTP_TRANSFER_ENCODING" in request.META:
        # Django would read a chunked body as an empty one.
        raise LengthRequired("send the body with its length, not in chunks", "Content-Length")
    check_bytes(stated or 0, max_bytes, field="body")


def read_body(request: Request) -> bytes:
    body = request._request.body
    if len(body) < (stated_length(request) or 0):
        raise InvalidInput("it ended before its stated length", "body")
    return body


class JsonParser(BaseParser):
    media_type = "application/json"

    def parse(self, stream: Any, media_type: Any = None, parser_context: Any = None) -> Any:
        data = load_json(read_body(parser_context["request"]))
        check_text(data)
        return data


class JsonRenderer(BaseRenderer):
    """msgspec's, which is many times quicker than the default and writes NaN as null."""

    media_type = "application/json"
    format = "json"
    charset = None

    def render(self, data: Any, media_type: Any = None, renderer_context: Any = None) -> bytes:
        return b"" if data is None else msgspec.json.encode(data, enc_hook=str)


class JsonOnlyNegotiation(DefaultContentNegotiation):
    """`curl --data` calls every body a form, and an `<img>` accepts only images."""

    def select_parser(self, request: Request, parsers: Any) -> Any:
        return parsers[0]

    def select_renderer(self, request: Request, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type


class CursorPages(CursorPagination):
    """By cursor, so that no page counts or skips the rows before it."""

    page_size = 200
    page_size_query_param = "limit"
    max_page_size = 1000

    def get_ordering(self, request: Request, queryset: Any, view: Any) -> tuple[str, ...]:
        return tuple(view.ordering)

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> Any:
        try:
            page: Any = super().paginate_queryset(queryset, request, view)
        except (ValueError, ValidationError):
            raise InvalidInput("use the address that `next` gave", "cursor") from None
        self.base_url = absolute(request.get_full_path())
        return page

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        properties = {"results": schema, "next": {"type": ["string", "null"]}}
        return {"type": "object", "required": list(properties), "properties": properties}
