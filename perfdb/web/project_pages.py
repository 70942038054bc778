"""Who is asking for a page, and whether they may have it."""

from collections.abc import Callable
from copy import copy
from functools import wraps
from typing import Any
from urllib.parse import urljoin

from django.contrib import messages
from django.contrib.auth.models import AnonymousUser
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import redirect, render
from django.urls import is_valid_path, resolve, reverse
from django.utils.cache import patch_cache_control

from perfdb.measure.codec import check_text
from perfdb.measure.errors import Conflict, InvalidInput
from perfdb.projects.access import VIEW_PRIVATE, Access, Can, Visitor, find_access, requirement
from perfdb.projects.models import Project
from perfdb.projects.tokens import find_token
from perfdb.results.public_fields import visible

View = Callable[..., HttpResponseBase]

READ_METHODS = ("GET", "HEAD")

# What templates may ask, as `may.maintain` and so on.
TEMPLATE_PERMISSIONS = {
    "view": Can.VIEW,
    "see_private": VIEW_PRIVATE,
    "maintain": Can.MAINTAIN,
    "administer": Can.ADMINISTER,
}


class ProjectRequest(HttpRequest):
    """What `project_page` adds to a request."""

    access: Access
    project: Project


def visitor(request: HttpRequest) -> Visitor:
    """A token reads pages, so that a script can follow the API's links, but it posts no forms."""
    secret = _bearer(request)
    return request.user if secret is None else find_token(secret) or AnonymousUser()


def project_page(
    read: Can | None = None, *, post: Can | None = None, form_page: str = "../"
) -> Callable[[View], View]:
    """Call the view with a `ProjectRequest` and no slug, for visitors who have what a GET
    (`read`) or a POST needs.

    A POST that raises `InvalidInput` gets its form's page again, with the error. That is the page
    that it names as `next`, else the view's own, else the relative address `form_page`.
    """
    needs = dict.fromkeys(READ_METHODS, read) | {"POST": post}

    def decorate(view: View) -> View:
        @wraps(view)
        def wrapper(request: ProjectRequest, slug: str, **arguments: Any) -> HttpResponseBase:
            if (need := needs.get(request.method or "")) is None:
                allowed = ", ".join(method for method in needs if needs[method])
                return HttpResponse(status=405, headers={"Allow": allowed})
            who = visitor(request)
            access = find_access(who, slug, need)
            if access is None or not access.can(need):
                return _refuse(request, who, access, need)
            request.access, request.project = access, access.project
            try:
                check_text(dict(request.GET))
                response = view(request, **arguments)
            except InvalidInput as error:
                if request.method in READ_METHODS:
                    response = render_page(request, "problem", error=error)
                else:
                    messages.error(request, f"Nothing was changed: {error}")
                    own = request.path if read else urljoin(request.path, form_page)
                    home = own if is_valid_path(own) else reverse("web:plain-overview", args=[slug])
                    response = _show_again(request, _next_path(request, slug) or home)
                response.status_code = 409 if isinstance(error, Conflict) else 400
            patch_cache_control(response, private=True, no_cache=True)
            return response

        return wrapper

    return decorate


def render_page(
    request: ProjectRequest, template: str, /, *, status: int = 200, **context: Any
) -> HttpResponse:
    """Render `web/TEMPLATE.html` within the project's frame, with what the visitor may see."""
    may = {question: request.access.can(need) for question, need in TEMPLATE_PERMISSIONS.items()}
    frame = {"access": request.access, "project": request.project, "may": may}
    context = frame | visible(request.access, context, None)
    return render(request, f"web/{template}.html", context, status=status)


def redirect_done(request: ProjectRequest, message: str, page: str, *ids: int) -> HttpResponse:
    """Say that a form worked, and go to the page that it names as `next`, or else to `page`."""
    messages.success(request, message)
    slug = request.project.slug
    return redirect(_next_path(request, slug) or reverse(f"web:{page}", args=[slug, *ids]))


def _next_path(request: HttpRequest, slug: str) -> str:
    target = request.POST.get("next", "")
    ours = target.startswith(reverse("web:overview", args=[slug])) and target.isprintable()
    return target if ours and is_valid_path(target.partition("?")[0]) else ""


def _show_again(request: HttpRequest, address: str) -> HttpResponseBase:
    """Render the page at `address` as a GET that still has `POST`, for the `typed` tag."""
    again = copy(request)
    again.path, _, query = address.partition("?")
    again.method, again.GET, again.META["QUERY_STRING"] = "GET", QueryDict(query), query
    match = again.resolver_match = resolve(again.path)
    return match.func(again, **match.kwargs)  # type: ignore[no-any-return]


def _bearer(request: HttpRequest) -> str | None:
    scheme, _, secret = request.headers.get("Authorization", "").strip().partition(" ")
    return secret.strip() if scheme.lower() == "bearer" and request.method in READ_METHODS else None


def _refuse(request: HttpRequest, who: Visitor, access: Access | None, need: Can) -> HttpResponse:
    if isinstance(who, AnonymousUser) and _bearer(request) is not None:
        # A script would save the redirect to the sign-in page as an empty download.
        words = "The token is unknown or revoked.\n"
        return HttpResponse(words, "text/plain", 401, headers={"WWW-Authenticate": "Bearer"})
    if isinstance(who, AnonymousUser):
        # A form's address may take no GET, so one whose session ran out leads back to the start.
        return redirect_to_login(request.get_full_path() if request.method in READ_METHODS else "/")
    if access is None:
        raise Http404
    raise PermissionDenied(f"This needs {requirement(who, need)} in {access.project}.")
