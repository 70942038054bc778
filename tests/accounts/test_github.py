"""Signing in with GitHub, against a stand-in for GitHub Enterprise Server's routes."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from django.contrib.auth.models import User
from django.test import Client

from tests.support.sign_in import set_up_providers, who


class GitHub(BaseHTTPRequestHandler):
    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        known = (self.path, form["client_secret"]) == ("/login/oauth/access_token", ["secret"])
        answer = b"access_token=gho_1&token_type=bearer" if known else b"error=bad_code"
        self.answer(200, answer, {"Content-Type": "application/x-www-form-urlencoded"})

    def do_GET(self):
        address = urlsplit(self.path)
        found = self.server.answers.get(address.path.removeprefix("/api/v3/"))
        if found is None or not self.headers["Authorization"].endswith(" gho_1"):
            return self.answer(403, b"{}", {})
        headers, page = {}, int(parse_qs(address.query).get("page", [1])[0])
        if address.path.endswith(("orgs", "teams")):
            if page < len(found):
                headers["Link"] = f'<{self.server.url}{address.path}?page={page + 1}>; rel="next"'
            found = found[page - 1 : page]
        return self.answer(200, json.dumps(found).encode(), headers)

    def answer(self, status, body, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def github(settings):
    with HTTPServer(("127.0.0.1", 0), GitHub) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.answers = {
            "user": {"id": 1, "login": "Octocat", "email": "public@example.com"},
            "user/emails": [
                {"email": "home@home.example", "primary": True, "verified": True},
                {"email": "work@example.com", "primary": False, "verified": True},
                {"email": "boss@other.example", "primary": False, "verified": False},
            ],
            "user/orgs": [{"login": "Acme"}],
            "user/teams": [{"slug": s, "organization": {"login": "Acme"}} for s in ("a", "perf")],
        }
        set_up_providers(settings, github=server.url)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server.answers
        server.shutdown()


def sign_in():
    client = Client()
    asked = parse_qs(urlsplit(client.post("/sign-in/github/").context["url"]).query)
    assert set(asked["scope"][0].split()) == {"user:email", "read:org"}
    client.get(asked["redirect_uri"][0], {"code": "1", "state": asked["state"][0]})
    return client


def test_any_verified_address_accepts_an_invitation_and_no_other_does(github, api):
    for address in ("boss@other.example", "public@example.com"):
        api.send("members/", {"user": address, "role": "admin"})
    assert who(sign_in()) == ""
    api.send("members/", {"user": "work@example.com", "role": "viewer"})
    assert who(sign_in()) == "work"


def test_the_address_in_a_mapped_domain_becomes_the_accounts(github, api):
    api.send("mappings/", {"kind": "domain", "name": "example.com", "role": "viewer"})
    assert sign_in().get("/p/demo/").status_code == 200
    assert list(User.objects.values_list("username", "email")) == [("octocat", "work@example.com")]


def test_organizations_and_teams_give_roles_and_an_outage_takes_none_away(github, api):
    def role():
        return [each["role"] for each in api.list("members/")]

    api.send("mappings/", {"kind": "github", "name": "acme", "role": "viewer"})
    api.send("mappings/", {"kind": "github", "name": "acme/perf", "role": "maintainer"})
    assert (who(sign_in()), role()) == ("octocat", ["maintainer"])
    github["user/teams"] = None
    assert (who(sign_in()), role()) == ("", ["maintainer"])
    github["user/teams"] = []
    assert (who(sign_in()), role()) == ("octocat", ["viewer"])
