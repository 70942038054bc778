from django.urls import include, path

from perfdb.server import middleware, probes

handler400 = middleware.bad_request
handler500 = middleware.server_error

urlpatterns = [
    path("healthz", probes.healthz, name="healthz"),
    path("readyz", probes.readyz, name="readyz"),
    path("metrics", probes.metrics, name="metrics"),
    path("api/", include("perfdb.api.urls")),
    path("", include("perfdb.web.urls")),
]
