"""Sign-in providers on loopback, and a visitor who goes through them."""

import re
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

import httpx
from django.test import Client

from perfdb.notify.outbox import deliver
from perfdb.server.account_settings import provider_settings

NEW_PASSWORD = {"new_password1": "a long new phrase", "new_password2": "a long new phrase"}


def set_up_providers(settings, secret="secret", client_id="perfdb", **urls):
    variables = {}
    for key, url in urls.items():
        given = {"URL": url, "CLIENT_ID": client_id, "CLIENT_SECRET": secret}
        variables |= {f"PERFDB_{key.upper()}_{name}": value for name, value in given.items()}
    settings.SOCIALACCOUNT_PROVIDERS = provider_settings(variables)


class OidcProvider:
    """oidc-provider-mock, which checks the client's secret and its address to return to."""

    def __init__(self, url):
        self.url, self.http = url, httpx.Client(base_url=url, trust_env=False)

    def register(self, settings):
        keys = ("oidc", "gitlab")
        callbacks = [f"{settings.PERFDB_URL}/sign-in/{key}/callback/" for key in keys]
        app = self.http.post("/oauth2/clients", json={"redirect_uris": callbacks}).json()
        urls = dict.fromkeys(keys, self.url)
        set_up_providers(settings, app["client_secret"], app["client_id"], **urls)

    def set_user(self, name, **claims):
        usual = {"email": f"{name}@example.com", "email_verified": True}
        self.http.put(f"/users/{name}", json=usual | claims).raise_for_status()

    def authorize(self, client, answer, key="oidc", **form):
        """The address to which the provider sends the browser back."""
        url = client.post(f"/sign-in/{key}/", form).context["url"]
        assert parse_qs(urlsplit(url).query)["code_challenge_method"] == ["S256"]
        return self.http.post(url, data=answer).headers["Location"]

    def sign_in(self, name, client=None, key="oidc", form=None, **claims):
        """A client, with the page where it ended as `page`."""
        client = client or Client()
        self.set_user(name, **claims)
        callback = self.authorize(client, {"sub": name}, key, **form or {})
        client.page = client.get(callback, follow=True)
        return client

    def connect(self, name, client, **claims):
        return self.sign_in(name, client, form={"process": "connect"}, **claims)


@contextmanager
def run_oidc_provider():
    from oidc_provider_mock import run_server_in_thread

    with run_server_in_thread(require_client_registration=True) as server:
        provider = OidcProvider(f"http://localhost:{server.server_port}")
        with provider.http:
            yield provider


def who(client):
    """The user name of whoever is signed in, or nothing."""
    return client.get("/").context["user"].username


def emailed_link(outbox):
    outbox.clear()
    deliver()
    (message,) = outbox
    return re.search(r"http\S+", message.body)[0]


def use_password_link(link):
    client = Client()
    assert client.post(client.get(link).url, NEW_PASSWORD).url == "/"
    return client
