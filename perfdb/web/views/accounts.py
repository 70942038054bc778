"""Signing in and out, and passwords."""

from typing import Any

from allauth.account import views
from allauth.account.utils import get_next_redirect_url
from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy
from django.utils.decorators import method_decorator
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from perfdb.accounts.adapters import provider_failure
from perfdb.accounts.addresses import confirm_by_password_email
from perfdb.accounts.providers import SignInProvider, sign_in_providers
from perfdb.notify.password_emails import EmailedTokens
from perfdb.web import account_forms
from perfdb.web.sign_in_limits import with_limit_status

# What allauth lets through from a provider that is down, or whose answers have the wrong shape.
PROVIDER_ERRORS = (OSError, KeyError, TypeError, ValueError)
LINK_SENT = "If an account with a password has that address, a link is on its way."


class CountsAttempts:
    request: HttpRequest

    def get_form_kwargs(self) -> dict[str, Any]:
        return {**super().get_form_kwargs(), "request": self.request}  # type: ignore[misc]

    def form_invalid(self, form: Any) -> HttpResponse:
        return with_limit_status(super().form_invalid(form), form)  # type: ignore[misc]


class SignIn(CountsAttempts, views.LoginView):
    form_class = account_forms.SignInForm
    template_name = "web/accounts/sign_in.html"

    def get_context_data(self, **more: Any) -> Any:
        return super().get_context_data(providers=sign_in_providers().values(), **more)


class SignOut(views.LogoutView):
    http_method_names = ["post", "options"]


class ResetPassword(CountsAttempts, views.PasswordResetView):
    form_class = account_forms.ResetForm
    template_name = "web/accounts/reset.html"
    success_url = reverse_lazy("web:sign-in")

    def form_valid(self, form: Any) -> Any:
        messages.success(self.request, LINK_SENT)
        return super().form_valid(form)


@method_decorator(never_cache, name="dispatch")
class SetPassword(views.PasswordResetFromKeyView):
    form_class = account_forms.SetPasswordForm
    template_name = "web/accounts/password.html"

    @transaction.atomic
    def form_valid(self, form: Any) -> Any:
        if EmailedTokens().check_token(self.reset_user, self.key):
            confirm_by_password_email(self.reset_user)
        return super().form_valid(form)


class ChangePassword(CountsAttempts, views.PasswordChangeView):
    form_class = account_forms.ChangePasswordForm
    template_name = "web/accounts/password.html"

    def dispatch(self, request: HttpRequest, *arguments: Any, **options: Any) -> Any:
        if request.user.is_authenticated and not request.user.has_usable_password():
            return redirect("web:account")
        return super().dispatch(request, *arguments, **options)


@never_cache
@require_POST
def leave_for_provider(request: HttpRequest, key: str) -> HttpResponse:
    """A page that moves on by itself. Browsers hold a form's redirects to the policy's
    `form-action`, and nobody knows through which hosts a provider leads."""
    provider = _provider(key)
    from perfdb.accounts.provider_clients import authorization_url

    process = "connect" if request.POST.get("process") == "connect" else "login"
    try:
        url = authorization_url(request, provider, process, get_next_redirect_url(request))
    except PROVIDER_ERRORS as error:
        return provider_failure(request, provider.name, error)
    return render(request, "web/accounts/leaving.html", {"provider": provider, "url": url})


@never_cache
@require_GET
def return_from_provider(request: HttpRequest, key: str) -> HttpResponse:
    provider = _provider(key)
    from perfdb.accounts.provider_clients import finish_sign_in

    try:
        return finish_sign_in(request, provider)
    except PROVIDER_ERRORS as error:
        return provider_failure(request, provider.name, error)


def _provider(key: str) -> SignInProvider:
    if key not in sign_in_providers():
        raise Http404
    return sign_in_providers()[key]
