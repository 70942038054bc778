"""A chart as a PNG or an SVG response."""

import hashlib
from typing import Literal

import msgspec
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse
from django.utils.cache import get_conditional_response

from perfdb.charts.history import HistoryChart, draw

IMAGE_TYPES = {"png": "image/png", "svg": "image/svg+xml"}


def image_response(
    request: HttpRequest, chart: HistoryChart, kind: Literal["png", "svg"], *, log: bool = False
) -> HttpResponse:
    # From the data, as two drawings of one chart differ in their bytes.
    etag = f'"{hashlib.sha256(msgspec.json.encode([chart, kind, log])).hexdigest()[:32]}"'
    response = get_conditional_response(request, etag) or HttpResponse(
        cache.get_or_set(etag, lambda: draw(chart, kind, log=log)), IMAGE_TYPES[kind]
    )
    response["ETag"], response["Cache-Control"] = etag, "private, no-cache"
    response["Content-Security-Policy"] = "default-src 'none'; style-src 'unsafe-inline'"
    return response
