"""The providers through which people can sign in, and what they said about a person."""

from typing import Any, NamedTuple

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.contrib.auth.models import User

from perfdb.accounts.models import RoleMapping


class SignInProvider(NamedTuple):
    key: str
    """`oidc`, `github` or `gitlab`: its name in addresses and in role mappings."""
    name: str
    stored_id: str
    groups_claim: str


def sign_in_providers() -> dict[str, SignInProvider]:
    apps = [app for kind in settings.SOCIALACCOUNT_PROVIDERS.values() for app in kind["APPS"]]
    return {
        own["key"]: SignInProvider(own["key"], app["name"], app["provider_id"], own["groups_claim"])
        for app in apps
        for own in [app["settings"]]
    }


def connections(user: User) -> list[tuple[SignInProvider, SocialAccount]]:
    """Less those to a provider that is no longer set up."""
    known = {each.stored_id: each for each in sign_in_providers().values()}
    accounts = SocialAccount.objects.filter(user=user, provider__in=known).order_by("pk")
    return [(known[account.provider], account) for account in accounts]


def groups_of(provider: SignInProvider, account: SocialAccount) -> set[tuple[str, str]]:
    """The kinds and names of the mappings that fit, as of the last sign-in there."""
    data: dict[str, Any] = account.extra_data
    claims = data.get("id_token", {}) | data.get("userinfo", {}) or data
    found = claims.get(provider.groups_claim)
    names = [name for name in (found if isinstance(found, list) else [found]) if type(name) is str]
    return {(provider.key, normal_name(provider.key, name)) for name in names}


def normal_name(kind: str, name: str) -> str:
    """Domains and the forges' paths ignore case. Other providers' groups may not."""
    return name if kind == RoleMapping.Kind.OIDC else name.lower()
