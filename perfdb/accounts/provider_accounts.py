"""Which account belongs to someone who comes through a provider for the first time."""

import re

from allauth.socialaccount.models import SocialLogin
from django.contrib.auth.models import User
from django.db.models.functions import Lower

from perfdb.accounts.addresses import confirm_address, is_confirmed
from perfdb.accounts.models import RoleMapping
from perfdb.accounts.providers import SignInProvider, groups_of
from perfdb.accounts.role_mappings import domain_of, mappings_for
from perfdb.measure.errors import Conflict
from perfdb.projects.members import unused_username


def verified_addresses(login: SocialLogin) -> list[str]:
    """The main one first. An address that the provider has not checked is never used."""
    return [each.email.lower() for each in login.email_addresses if each.verified]


def account_for(provider: SignInProvider, login: SocialLogin) -> User:
    """An invited account that nobody has used, or else a new one. Neither has a password, so
    the provider alone decides who gets in."""
    addresses = verified_addresses(login)
    holders = list(User.objects.alias(lower=Lower("email")).filter(lower__in=addresses))
    if not holders:
        return _create_account(provider, login, addresses)
    if len(holders) > 1 or not _is_unused(user := holders[0]):
        raise Conflict(
            "An account here already has your address. Sign in to it another way, or reset its "
            f"password, and then connect {provider.name} on its Account page."
        )
    user.set_unusable_password()
    user.save(update_fields=["password"])
    confirm_address(user)
    return user


def confirm_by_provider(user: User, login: SocialLogin) -> None:
    if user.email.lower() in verified_addresses(login) and not is_confirmed(user):
        confirm_address(user)


def _is_unused(user: User) -> bool:
    return user.is_active and not (user.last_login or user.is_superuser)


def _create_account(provider: SignInProvider, login: SocialLogin, addresses: list[str]) -> User:
    mapped = [each for each in addresses if mappings_for({domain_of(each)})]
    is_expected = mapped or mappings_for(groups_of(provider, login.account))
    # Anyone can have an account at a forge, and could take a colleague's user name here.
    if provider.key != RoleMapping.Kind.OIDC and not is_expected:
        raise Conflict(
            f"No project here is open to this {provider.name} account. Ask an admin to invite an "
            f"address that {provider.name} has verified for you."
        )
    email = next(iter(mapped or addresses), "")
    # User names show on public pages, so they must not be addresses.
    wanted = (login.user.username or email).partition("@")[0].lower()
    name = re.sub(r"[^a-z0-9_.+-]+", "-", wanted)[:100].strip("-.") or "user"
    user = User.objects.create_user(unused_username(name), email)
    if email:
        confirm_address(user)
    return user
