"""Other trackers' routes. Only their uploads are served."""

from django.http import HttpRequest, JsonResponse
from django.urls import re_path
from django.views.decorators.csrf import csrf_exempt

from perfdb.api.views.other_trackers import CodespeedResults, ConbenchLogin, ConbenchResults


@csrf_exempt
def not_served(request: HttpRequest) -> JsonResponse:
    """The page for a 404 would repeat the address, with its token, in its link to sign in."""
    detail = (
        "Only uploads are served here: /codespeed/TOKEN/result/add/ and add/json/, and "
        "/conbench/api/login/, benchmarks/ and benchmark-results/."
    )
    return JsonResponse({"detail": detail, "field": None}, status=404)


urlpatterns = [
    re_path(
        r"^codespeed/(?P<token>[^/]+)/+result/add(?P<listed>/json)?/?$", CodespeedResults.as_view()
    ),
    re_path(r"^conbench/+api/login/?$", ConbenchLogin.as_view()),
    re_path(r"^conbench/+api/(?:benchmarks|benchmark-results)/?$", ConbenchResults.as_view()),
    re_path(r"^(?:codespeed|conbench)/", not_served),
]
