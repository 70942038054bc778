"""What every page and static file gets on its way out."""

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.middleware.gzip import GZipMiddleware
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


class CompressStatic(GZipMiddleware):
    """With no collectstatic step there are no compressed copies, and the chart library is 5 MB."""

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        if request.path.startswith(str(settings.STATIC_URL)) and response.status_code == 200:
            return super().process_response(request, response)
        return response
