"""What load balancers and monitoring ask. None of it needs a token, or names a project."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from perfdb.maintenance.monitoring import Gauges, is_migrated, is_ticking


@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    """The web process is alive. It says nothing of the database."""
    return JsonResponse({"status": "ok"})


@require_safe
@never_cache
def readyz(request: HttpRequest) -> JsonResponse:
    """Uploads can be stored. A late tick is told but is no failure, as they do not need one."""
    if not is_migrated():
        detail = "The database is not up to date. Run `perfdb manage migrate`."
        return JsonResponse({"detail": detail}, status=503, headers={"Retry-After": "5"})
    return JsonResponse({"status": "ok", "ticking": is_ticking()})


@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    return HttpResponse(generate_latest(Gauges()), CONTENT_TYPE_PLAIN_0_0_4)
