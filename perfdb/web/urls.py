from django.http import HttpResponse
from django.urls import path

app_name = "web"


def todo(request, **kwargs):  # type: ignore
    return HttpResponse(status=501)


urlpatterns = [
    path("", todo, name="projects"),
    path("sign-in/", todo, name="sign-in"),
    path("unsubscribe/<slug:secret>/", todo, name="unsubscribe"),
    path("p/<slug:slug>/", todo, name="overview"),
    path("p/<slug:slug>/series/<int:pk>/", todo, name="series"),
    path("p/<slug:slug>/alerts/<int:pk>/", todo, name="alert"),
    path("p/<slug:slug>/runs/<int:pk>/", todo, name="run"),
    path("p/<slug:slug>/runs/<int:pk>/comparison/", todo, name="comparison"),
    path("p/<slug:slug>/compare/", todo, name="compare"),
    path("p/<slug:slug>/fleet/", todo, name="fleet"),
]
