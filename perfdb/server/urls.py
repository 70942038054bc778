from django.urls import include, path

from perfdb.server import health_checks, middleware

handler400 = middleware.bad_request
handler500 = middleware.server_error

urlpatterns = [
    path("healthz", health_checks.healthz, name="healthz"),
    path("readyz", health_checks.readyz, name="readyz"),
    path("metrics", health_checks.metrics, name="metrics"),
    path("api/", include("perfdb.api.urls")),
    path("", include("perfdb.api.tracker_urls")),
    path("", include("perfdb.web.urls")),
    path("", include("perfdb.web.account_urls")),
]
