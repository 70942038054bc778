from django.urls import include, path

from perfdb.server import middleware, probes

handler400 = middleware.bad_request
handler500 = middleware.server_error

urlpatterns = [
    path("healthz", probes.healthz),
    path("readyz", probes.readyz),
    path("metrics", probes.metrics),
    path("api/", include("perfdb.api.urls")),
    path("", include("perfdb.web.urls")),
]
