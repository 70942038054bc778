"""Where django-allauth asks for this service's rules."""

import logging
from typing import Any, NoReturn

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core import context
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialLogin
from django.contrib import messages
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from perfdb.accounts.provider_accounts import account_for, confirm_by_provider
from perfdb.accounts.providers import sign_in_providers
from perfdb.accounts.role_mappings import apply_mappings
from perfdb.measure.errors import Conflict
from perfdb.projects.client_address import client_address

log = logging.getLogger(__name__)

NO_MATCH = "That name and password do not match."
# By the name of allauth's template. Its other messages are not shown.
MESSAGES = {
    "account/messages/password_changed.txt": "Your password is changed.",
    "socialaccount/messages/account_connected.txt": "You can now sign in this way.",
    "socialaccount/messages/account_connected_updated.txt": "You can now sign in this way.",
}


class AccountAdapter(DefaultAccountAdapter):
    error_messages = DefaultAccountAdapter.error_messages | {
        "username_password_mismatch": NO_MATCH,
        "email_password_mismatch": NO_MATCH,
        "enter_current_password": "That is not your password.",
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def is_ajax(self, request: HttpRequest) -> bool:
        return False

    def is_safe_url(self, url: str) -> bool:
        request = context.request
        return url_has_allowed_host_and_scheme(url, request.get_host(), request.is_secure())

    def get_client_ip(self, request: HttpRequest) -> str:
        return client_address(request)

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return reverse("web:projects")

    def add_message(
        self, request: HttpRequest, level: int, message_template: str = "", *_: Any, **__: Any
    ) -> None:
        if text := MESSAGES.get(message_template):
            messages.success(request, text)

    def login(self, request: HttpRequest, user: User) -> None:
        apply_mappings(user)
        super().login(request, user)

    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        return refusal(request, "This account is switched off.")


class ProviderAdapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        """Settles whose the sign-in is, so allauth never matches addresses or asks to sign up."""
        provider = sign_in_providers()[sociallogin.provider.app.settings["key"]]
        connecting = sociallogin.state.get("process") == "connect"
        if connecting and not request.user.is_authenticated:
            _refuse(request, "Your session has ended. Sign in, and then connect again.")
        if connecting and sociallogin.is_existing and sociallogin.user != request.user:
            _refuse(request, f"That {provider.name} account is connected to another one here.")
        try:
            with transaction.atomic():
                if not sociallogin.is_existing:
                    user = request.user if connecting else account_for(provider, sociallogin)
                    sociallogin.connect(request, user)
                confirm_by_provider(sociallogin.user, sociallogin)
        except Conflict as error:
            _refuse(request, error.reason)
        if connecting:
            apply_mappings(sociallogin.user)

    def get_connect_redirect_url(self, request: HttpRequest, socialaccount: Any) -> str:
        return reverse("web:account")

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, error: str = "", **details: Any
    ) -> None:
        if error == "cancelled":
            _refuse(request, f"Signing in with {provider.name} was cancelled.")
        cause = details.get("exception") or request.GET.get("error") or "unknown or expired state"
        raise ImmediateHttpResponse(provider_failure(request, provider.name, cause))


def provider_failure(request: HttpRequest, name: str, cause: object) -> HttpResponse:
    log.warning("signing in with %s failed: %.500r", name, cause)
    words = f"Signing in with {name} failed. Try again. The service's log has the cause."
    return refusal(request, words)


def refusal(request: HttpRequest, words: str) -> HttpResponse:
    messages.error(request, words)
    return redirect("web:account" if request.user.is_authenticated else "web:sign-in")


def _refuse(request: HttpRequest, words: str) -> NoReturn:
    raise ImmediateHttpResponse(refusal(request, words))
