"""allauth's clients for the providers. They load `requests` and `cryptography`, so they are no
installed apps, and this module is imported when someone first signs in through one."""

from collections.abc import Iterator
from typing import Any

from allauth.socialaccount.adapter import get_adapter
from allauth.socialaccount.providers import registry
from allauth.socialaccount.providers.github.provider import GitHubProvider
from allauth.socialaccount.providers.github.views import GitHubOAuth2Adapter
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.http import HttpRequest, HttpResponse

from perfdb.accounts.providers import SignInProvider
from perfdb.projects.links import page_url


class OidcClient(OpenIDConnectOAuth2Adapter):
    def get_callback_url(self, request: HttpRequest, app: Any) -> str:
        return page_url("provider-callback", app.settings["key"])


class GitHubClient(GitHubOAuth2Adapter):
    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request)
        web = self.get_provider().app.settings["server_url"]
        self.api_url = "https://api.github.com" if web == "https://github.com" else f"{web}/api/v3"
        self.authorize_url = f"{web}/login/oauth/authorize"
        self.access_token_url = f"{web}/login/oauth/access_token"
        self.profile_url, self.emails_url = f"{self.api_url}/user", f"{self.api_url}/user/emails"

    def get_callback_url(self, request: HttpRequest, app: Any) -> str:
        return page_url("provider-callback", app.settings["key"])

    def complete_login(self, request: HttpRequest, app: Any, token: Any, **more: Any) -> Any:
        login = super().complete_login(request, app, token, **more)
        if "read:org" in app.settings["scope"]:
            groups = [each["login"] for each in self._list("user/orgs", token.token)]
            for team in self._list("user/teams", token.token):
                groups.append(f"{team['organization']['login']}/{team['slug']}")
            login.account.extra_data[app.settings["groups_claim"]] = groups
        return login

    def _list(self, path: str, token: str) -> Iterator[dict[str, Any]]:
        url = f"{self.api_url}/{path}?per_page=100"
        with get_adapter().get_requests_session() as session:
            # The token goes to no other host, whatever the link to the next page says.
            while url.startswith(f"{self.api_url}/"):
                response = session.get(url, headers={"Authorization": f"Bearer {token}"})
                response.raise_for_status()
                yield from response.json()
                url = response.links.get("next", {}).get("url", "")


class Oidc(OpenIDConnectProvider):
    oauth2_adapter_class = OidcClient


class GitHub(GitHubProvider):
    oauth2_adapter_class = GitHubClient


registry.register(Oidc)
registry.register(GitHub)


def authorization_url(
    request: HttpRequest, provider: SignInProvider, process: str, next_url: str | None
) -> str:
    """Where to send the browser. The session remembers the rest."""
    found = get_adapter().get_provider(request, provider.stored_id)
    return str(found.redirect(request, process, next_url)["Location"])


def finish_sign_in(request: HttpRequest, provider: SignInProvider) -> HttpResponse:
    client = get_adapter().get_provider(request, provider.stored_id).get_oauth2_adapter(request)
    response: HttpResponse = OAuth2CallbackView.adapter_view(client)(request)
    return response
