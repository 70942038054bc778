"""django-allauth's settings, and the sign-in providers that the environment names."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from perfdb.measure.errors import InvalidInput

ALLAUTH_SETTINGS = {
    "ACCOUNT_ADAPTER": "perfdb.accounts.adapters.AccountAdapter",
    # An address is confirmed when it is changed. Signing in never waits for mail.
    "ACCOUNT_EMAIL_VERIFICATION": "none",
    "ACCOUNT_FORMS": {"user_token": "perfdb.web.account_forms.PasswordLinkForm"},
    "ACCOUNT_LOGIN_METHODS": {"username", "email"},
    "ACCOUNT_LOGIN_ON_PASSWORD_RESET": True,
    # These count in the cache, which is each process's own. web/sign_in_limits.py has a table.
    "ACCOUNT_RATE_LIMITS": False,
    "ACCOUNT_SESSION_REMEMBER": True,
    "SOCIALACCOUNT_ADAPTER": "perfdb.accounts.adapters.ProviderAdapter",
    "SOCIALACCOUNT_QUERY_EMAIL": True,
    "SOCIALACCOUNT_REQUESTS_TIMEOUT": 10,
}
OIDC_SCOPES = "openid profile email"
# GitLab is asked through OpenID Connect, as its user API gives no groups.
DEFAULTS = {
    "oidc": {"NAME": "single sign-on", "URL": "", "SCOPES": OIDC_SCOPES},
    "github": {"NAME": "GitHub", "URL": "https://github.com", "SCOPES": "user:email read:org"},
    "gitlab": {"NAME": "GitLab", "URL": "https://gitlab.com", "SCOPES": OIDC_SCOPES},
}
REQUIRED = ("CLIENT_ID", "CLIENT_SECRET", "URL")
# The first is the standard's default. allauth's is the second, which such a client may not use.
AUTH_METHODS = ("client_secret_basic", "client_secret_post")
LOOPBACK = ("localhost", "127.0.0.1", "::1")


def provider_settings(environment: Mapping[str, str]) -> dict[str, Any]:
    """The value of SOCIALACCOUNT_PROVIDERS."""
    providers: dict[str, Any] = {}
    for key, defaults in DEFAULTS.items():
        prefix = f"PERFDB_{key.upper()}_"
        given = {
            name.removeprefix(prefix): value.strip()
            for name, value in environment.items()
            if name.startswith(prefix)
        }
        if given.keys() & set(REQUIRED):
            kind = providers.setdefault("github" if key == "github" else "openid_connect", {})
            kind.setdefault("APPS", []).append(_app(key, prefix, defaults | given))
    return providers


def _app(key: str, prefix: str, values: dict[str, str]) -> dict[str, Any]:
    for name in REQUIRED:
        if not values.get(name):
            raise InvalidInput(f"signing in with {values['NAME']} needs this too", prefix + name)
    url = values["URL"].removesuffix("/.well-known/openid-configuration").rstrip("/")
    if not _is_secure(url):
        raise InvalidInput("give an https:// address of at most 190 characters", f"{prefix}URL")
    method = values.get("AUTH_METHOD", AUTH_METHODS[0])
    if method not in AUTH_METHODS:
        raise InvalidInput(f"give {' or '.join(AUTH_METHODS)}", f"{prefix}AUTH_METHOD")
    return {
        # Stored with each connection. The same user id at another address is another person.
        "provider_id": f"{key} {url}",
        "name": values["NAME"],
        "client_id": values["CLIENT_ID"],
        "secret": values["CLIENT_SECRET"],
        "settings": {
            "key": key,
            "server_url": url,
            "scope": _words(values["SCOPES"]),
            "groups_claim": values.get("GROUPS_CLAIM", "groups"),
            "verified_email": _words(values.get("VERIFIED_DOMAINS", "")),
            "token_auth_method": method,
            "oauth_pkce_enabled": True,
        },
    }


def _is_secure(url: str) -> bool:
    """Only TLS vouches for what the provider answers."""
    try:
        address = urlsplit(url)
    except ValueError:
        return False
    schemes = ("https", "http") if address.hostname in LOOPBACK else ("https",)
    return address.scheme in schemes and bool(address.hostname) and len(url) <= 190


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()
