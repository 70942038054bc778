"""What every page and static file gets on its way out."""

import gzip
from functools import lru_cache
from pathlib import Path

from django.conf import settings
from django.http import FileResponse, HttpRequest, HttpResponseBase
from django.utils.cache import patch_vary_headers
from django.utils.deprecation import MiddlewareMixin

POLICY = (
    "default-src 'none'; script-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; style-src 'self'"
)
# Plotly and Swagger UI write style elements. No page allows inline scripts.
STYLED_BY_SCRIPT = {"web:series", "api:docs"}


class ContentSecurityPolicy(MiddlewareMixin):
    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        if response.get("Content-Type", "").startswith("text/html"):
            styled = request.resolver_match and request.resolver_match.view_name in STYLED_BY_SCRIPT
            response.setdefault(
                "Content-Security-Policy", POLICY + " 'unsafe-inline'" * bool(styled)
            )
        return response


class CompressStatic(MiddlewareMixin):
    """With no collectstatic step there are no compressed copies, and the chart library is 5 MB."""

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        static = request.path.startswith(str(settings.STATIC_URL))
        if not (static and isinstance(response, FileResponse) and response.file_to_stream):
            return response
        patch_vary_headers(response, ["Accept-Encoding"])
        if response.status_code == 200 and "gzip" in request.headers.get("Accept-Encoding", ""):
            body = _compressed(str(response.file_to_stream.name), response["ETag"])
            response.streaming_content = [body]
            response["Content-Encoding"], response["Content-Length"] = "gzip", len(body)
        return response


@lru_cache(maxsize=32)
def _compressed(path: str, version: str) -> bytes:
    return gzip.compress(Path(path).read_bytes(), 6)
