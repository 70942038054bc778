"""One's own address, and the providers that one signs in with."""

from allauth.account.models import EmailConfirmationHMAC
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from perfdb.accounts import addresses
from perfdb.accounts.adapters import refusal
from perfdb.accounts.providers import connections, groups_of, sign_in_providers
from perfdb.accounts.role_mappings import apply_mappings
from perfdb.measure.errors import Conflict
from perfdb.web.account_forms import AddressForm
from perfdb.web.forms import post_data, save_form
from perfdb.web.sign_in_limits import with_limit_status


class UserRequest(HttpRequest):
    user: User


@never_cache
@login_required
def account(request: UserRequest) -> HttpResponse:
    user = request.user
    form = AddressForm(post_data(request), request, user)
    if save_form(form, lambda: addresses.request_address(user, form.cleaned_data["email"])):
        messages.success(request, f"A link is on its way to {form.cleaned_data['email']}.")
        return redirect("web:account")
    connected = [
        (provider, each, sorted(name for _, name in groups_of(provider, each)))
        for provider, each in connections(user)
    ]
    used = {provider for provider, *_ in connected}
    context = {
        "form": form,
        "confirmed": addresses.is_confirmed(user),
        "waiting": addresses.waiting_address(user),
        "connected": connected,
        "unconnected": [each for each in sign_in_providers().values() if each not in used],
    }
    return with_limit_status(render(request, "web/accounts/account.html", context), form)


@never_cache
@login_required
def confirm_address(request: UserRequest, key: str) -> HttpResponse:
    """It needs the account's session too. Otherwise one careless click by the address's owner
    would give their address, and its roles, to whoever asked for the link."""
    found = EmailConfirmationHMAC.from_key(key)
    address = found.email_address if found and found.email_address.user == request.user else None
    if address is None or request.method != "POST":
        return render(request, "web/accounts/confirm_address.html", {"address": address})
    try:
        addresses.change_address(request.user, address.email)
    except Conflict as error:
        return refusal(request, error.reason)
    apply_mappings(request.user)
    messages.success(request, f"Your address is {address.email}.")
    return redirect("web:account")


@require_POST
@login_required(redirect_field_name=None)
def disconnect(request: UserRequest, pk: int) -> HttpResponse:
    own = {each.pk: each for _, each in connections(request.user)}
    if pk not in own:
        raise Http404
    if len(own) == 1 and not request.user.has_usable_password():
        return refusal(request, "This is your only way to sign in, so it stays.")
    own[pk].delete()
    apply_mappings(request.user)
    messages.success(request, "You can no longer sign in that way.")
    return redirect("web:account")
