"""Signing in through a real OpenID Connect provider, and whose account that opens."""

import socket
import subprocess
import sys

import pytest
from django.contrib.auth.models import User
from django.test import Client

from perfdb.measure.errors import InvalidInput
from perfdb.server.account_settings import provider_settings
from tests.support.people import join, take_mail
from tests.support.sign_in import emailed_link, set_up_providers, use_password_link, who

MEMBERS = "/p/demo/settings/members/"
IN_USE = "already has your address"


def test_signing_in_makes_an_account_with_no_project_and_no_password(oidc, project, mailoutbox):
    ada = oidc.sign_in("ada", preferred_username="Ada.L@example.com", groups=["admin"])
    assert (who(ada), ada.get("/p/demo/").status_code) == ("ada.l", 404)
    assert who(oidc.sign_in("ada", email="renamed@example.com")) == "ada.l"
    Client().post("/password/reset/", {"email": "ada@example.com"})
    assert (take_mail(mailoutbox), ada.get("/password/").url) == ({}, "/account/")


def test_a_user_name_at_the_provider_opens_no_account_of_that_name(oidc, boss):
    assert who(oidc.sign_in("other", preferred_username="boss")).startswith("boss-")


def test_a_verified_address_accepts_its_invitation_and_ends_its_links(oidc, boss, mailoutbox):
    boss.post(MEMBERS, {"user": "Ada@example.com", "role": "viewer"})
    link = emailed_link(mailoutbox)
    assert "single sign-on or GitLab" in mailoutbox[0].body
    ada = oidc.sign_in("ada", form={"next": "/p/demo/runs/"})
    assert (who(ada), ada.page.redirect_chain[-1][0]) == ("ada", "/p/demo/runs/")
    assert "no longer works" in Client().get(link).text


@pytest.mark.parametrize("verified", [False, "false", None])
def test_an_address_that_the_provider_has_not_verified_is_ignored(oidc, api, verified):
    api.send("members/", {"user": "ada@example.com", "role": "admin"})
    api.send("mappings/", {"kind": "domain", "name": "example.com", "role": "admin"})
    claims = {"email": "ada@example.com", "email_verified": verified, "preferred_username": "eve"}
    eve = oidc.sign_in("eve", **claims)
    assert (who(eve), eve.get("/p/demo/").status_code) == ("eve", 404)
    assert User.objects.get(username="eve").email == ""


def test_the_operator_can_vouch_for_a_domain_where_the_provider_says_nothing(oidc, settings, db):
    (app, _) = settings.SOCIALACCOUNT_PROVIDERS["openid_connect"]["APPS"]
    given = {"URL": oidc.url, "CLIENT_ID": app["client_id"], "CLIENT_SECRET": app["secret"]}
    given |= {"VERIFIED_DOMAINS": "a.example, example.com", "GROUPS_CLAIM": "roles"}
    variables = {f"PERFDB_OIDC_{name}": value for name, value in given.items()}
    settings.SOCIALACCOUNT_PROVIDERS = provider_settings(variables)
    page = oidc.sign_in("ada", email_verified=None, roles="perf").get("/account/").text
    assert ">Confirmed<" in page and "Groups: perf" in page


@pytest.mark.parametrize("kind", ["in use", "superuser", "switched off"])
def test_an_address_alone_opens_no_account_but_an_unused_one(oidc, project, kind):
    if kind == "in use":
        join(project, "ada")
    else:
        flags = {"is_superuser": kind == "superuser", "is_active": kind != "switched off"}
        User.objects.create_user("ada", "ADA@example.com", "correct horse", **flags)
    visitor = oidc.sign_in("ada")
    assert IN_USE in visitor.page.text and who(visitor) == ""
    assert User.objects.get().check_password("correct horse")


def test_a_waiting_address_does_not_capture_its_owner(oidc, project):
    eve = join(project, "eve")
    eve.post("/account/", {"email": "ada@example.com", "password": "correct horse"})
    assert who(oidc.sign_in("ada")) == "ada"


def test_someone_with_a_password_connects_a_provider_and_disconnects_it(oidc, boss):
    assert ">Confirmed<" in oidc.connect("boss", boss).page.text
    assert who(oidc.sign_in("boss")) == "boss"
    stranger = oidc.sign_in("stranger")
    assert "connected to another" in oidc.connect("boss", stranger).page.text

    def disconnect(client, owner):
        pk = User.objects.get(username=owner).socialaccount_set.get().pk
        return client.post(f"/account/connections/{pk}/remove/", follow=True)

    assert disconnect(stranger, "boss").status_code == 404
    assert "only way to sign in" in disconnect(stranger, "stranger").text
    disconnect(boss, "boss")
    assert IN_USE in oidc.sign_in("boss").page.text


def test_the_owner_of_an_address_takes_back_an_account_that_an_admin_took(oidc, boss, mailoutbox):
    boss.post(MEMBERS, {"user": "ada@example.com", "role": "viewer"})
    pk = User.objects.get(username="ada").memberships.get().pk
    taken = use_password_link(boss.post(f"{MEMBERS}{pk}/link/").context["link"])
    oidc.connect("eve", taken)
    assert IN_USE in oidc.sign_in("ada").page.text
    Client().post("/password/reset/", {"email": "ada@example.com"})
    assert who(use_password_link(emailed_link(mailoutbox))) == "ada"
    assert (who(taken), who(oidc.sign_in("eve"))) == ("", "eve")


def test_the_same_id_at_another_provider_is_another_person(oidc, settings, db):
    oidc.sign_in("ada")
    (app, _) = settings.SOCIALACCOUNT_PROVIDERS["openid_connect"]["APPS"]
    elsewhere = oidc.url.replace("localhost", "127.0.0.1")
    set_up_providers(settings, app["secret"], app["client_id"], oidc=elsewhere)
    assert who(oidc.sign_in("ada", email="eve@example.com")) == "eve"


def test_a_forge_makes_accounts_only_for_people_whom_a_project_expects(oidc, api):
    refused = oidc.sign_in("ada", key="gitlab", groups=["Acme/Perf"])
    assert "No project here is open" in refused.page.text and not User.objects.exists()
    api.send("mappings/", {"kind": "gitlab", "name": "acme/PERF", "role": "viewer"})
    assert (
        oidc.sign_in("ada", key="gitlab", groups=["Acme/Perf"]).get("/p/demo/").status_code == 200
    )
    assert oidc.sign_in("eve", groups=["acme/perf"]).get("/p/demo/").status_code == 404


def test_a_switched_off_account_stays_shut(oidc, db):
    oidc.sign_in("ada")
    User.objects.update(is_active=False)
    again = oidc.sign_in("ada")
    assert "switched off" in again.page.text and who(again) == ""


def test_an_answer_works_once_and_only_in_the_browser_that_asked(oidc, client, db):
    callback = oidc.authorize(client, {"sub": "ada"}, next="https://example.com/")
    other = Client()
    assert "failed" in other.get(callback, follow=True).text and who(other) == ""
    assert client.get(callback).url == "/"
    client.post("/sign-out/")
    assert "failed" in client.get(callback, follow=True).text and who(client) == ""


def test_a_refusal_a_wrong_secret_and_an_outage_are_explained(oidc, client, settings, db, caplog):
    denied = oidc.authorize(client, {"action": "deny"})
    assert "single sign-on" in client.get(denied, follow=True).text and who(client) == ""
    settings.SOCIALACCOUNT_PROVIDERS["openid_connect"]["APPS"][0]["secret"] = "wrong"
    assert "single sign-on failed" in oidc.sign_in("ada").page.text
    assert "invalid_client" in caplog.text
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        set_up_providers(settings, oidc=f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert "single sign-on failed" in client.post("/sign-in/oidc/", follow=True).text
    assert client.post("/sign-in/gitlab/").status_code == 404


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"GITHUB_CLIENT_ID": "a"}, "GITHUB_CLIENT_SECRET"),
        ({"OIDC_CLIENT_ID": "a", "OIDC_CLIENT_SECRET": "b"}, "OIDC_URL"),
        (
            {"GITLAB_CLIENT_ID": "a", "GITLAB_CLIENT_SECRET": "b", "GITLAB_AUTH_METHOD": "post"},
            "GITLAB_AUTH_METHOD",
        ),
        *(
            (
                {"GITLAB_CLIENT_ID": "a", "GITLAB_CLIENT_SECRET": "b", "GITLAB_URL": url},
                "GITLAB_URL",
            )
            for url in ("http://git.example.com", "git.example.com", "https://[")
        ),
    ],
)
def test_a_wrong_setting_is_named(variables, named):
    with pytest.raises(InvalidInput, match=f"^PERFDB_{named}:"):
        provider_settings({f"PERFDB_{name}": value for name, value in variables.items()})


def test_the_service_starts_without_loading_the_providers_clients():
    script = "import sys, perfdb.server.wsgi, perfdb.server.urls; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert loaded & {"allauth", "jwt", "perfdb.accounts.provider_clients"} == {"allauth"}
