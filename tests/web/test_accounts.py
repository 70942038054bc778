import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from perfdb.notify.outbox import deliver
from perfdb.projects.client_address import client_address
from perfdb.projects.models import Member, Project
from perfdb.web.models import Attempt
from tests.support.sign_in import NEW_PASSWORD, use_password_link


def sign_in(name, password="correct horse", address="10.0.0.1", **fields):
    form = {"username": name, "password": password, **fields}
    return Client(REMOTE_ADDR=address).post("/sign-in/", form)


@pytest.mark.parametrize("name", ["admin", " Admin ", "ADMIN@example.com"])
def test_signing_in_takes_a_name_or_an_address(admin, name):
    assert sign_in(name, next="/p/demo/").url == "/p/demo/"


def test_signing_in_never_leads_to_another_site(admin):
    assert sign_in("admin", next="https://example.com/").url == "/"


def test_guessing_is_limited_without_locking_the_owner_out(admin):
    names = ["admin", "ADMIN", "admin@example.com", "Admin", "admin"]
    assert [sign_in(name, "wrong").status_code for name in names] == [200] * 5
    refused = sign_in("admin")
    assert (refused.status_code, refused["Retry-After"]) == (429, "900")
    assert sign_in("admin", address="10.0.0.2").status_code == 302
    Attempt.objects.update(made_at=timezone.now() - timedelta(minutes=16))
    assert sign_in("admin").status_code == 302


def test_one_address_cannot_try_every_account(db):
    statuses = [sign_in(f"user{number}").status_code for number in range(51)]
    assert statuses == [200] * 50 + [429]


def test_a_reset_link_is_built_from_the_services_address(admin, client, mailoutbox, settings):
    settings.PERFDB_URL = "http://localhost:8123"
    client.post("/password/reset/", {"email": "admin@example.com"})
    deliver()
    link = re.search(r"http://localhost:8123(\S+)", mailoutbox[0].body)[1]
    use_password_link(link)
    assert sign_in("admin", NEW_PASSWORD["new_password1"]).status_code == 302
    assert b"no longer works" in client.get(link).content


def test_reset_messages_are_limited(admin, client, mailoutbox):
    answers = [client.post("/password/reset/", {"email": "admin@example.com"}) for _ in range(6)]
    deliver()
    assert (len(mailoutbox), answers[-1].status_code) == (5, 429)


def test_changing_the_password_needs_the_old_one(admin):
    assert admin.post("/password/", NEW_PASSWORD | {"old_password": "wrong"}).status_code == 200
    assert admin.post("/password/", NEW_PASSWORD | {"old_password": "correct horse"}).url == "/"
    assert sign_in("admin").status_code == 200


def invite(admin, who):
    admin.post("/p/demo/settings/members/", {"user": who, "role": "viewer"})
    member = Member.objects.filter(project__slug="demo").latest("pk")
    return admin.post(f"/p/demo/settings/members/{member.pk}/link/")


def test_an_admin_hands_a_new_member_a_link(admin):
    use_password_link(invite(admin, "new@example.com").context["link"])
    assert sign_in("new@example.com", NEW_PASSWORD["new_password1"]).status_code == 302


@pytest.mark.parametrize("kind", ["in use", "superuser", "member elsewhere"])
def test_an_admin_gets_no_link_to_an_account_that_holds_more(admin, kind):
    last_login = timezone.now() if kind == "in use" else None
    user = User.objects.create(
        username="u", is_superuser=kind == "superuser", last_login=last_login
    )
    if kind == "member elsewhere":
        Member.objects.create(project=Project.objects.create(slug="other"), user=user, role="admin")
    assert invite(admin, "u").status_code == 403


def test_a_new_password_ends_a_lockout(admin, client, mailoutbox):
    assert [sign_in("admin", "wrong").status_code for _ in range(6)][-1] == 429
    client.post("/password/reset/", {"email": "admin@example.com"})
    deliver()
    use_password_link(re.search(r"http\S+", mailoutbox[0].body)[0])
    assert sign_in("admin", NEW_PASSWORD["new_password1"]).status_code == 302


@pytest.mark.parametrize(
    ("url", "proxies", "peer", "forwarded", "expected"),
    [
        ("https://perf.example.com", None, "172.18.0.1", "1.1.1.1, 203.0.113.7", "203.0.113.7"),
        ("http://perf.example.com", None, "127.0.0.1", "203.0.113.7:4711", "203.0.113.7"),
        ("https://perf.example.com", None, "::1", "[2001:db8::7]:4711", "2001:db8::"),
        ("https://perf.example.com", None, "127.0.0.1", "nonsense", "127.0.0.1"),
        ("https://perf.example.com", None, "8.8.8.8", "203.0.113.7", "8.8.8.8"),
        ("https://perf.example.com", 0, "127.0.0.1", "203.0.113.7", "127.0.0.1"),
        ("http://perf.example.com", None, "10.0.0.9", "203.0.113.7", "10.0.0.9"),
        ("http://127.0.0.1:8000", None, "127.0.0.1", "203.0.113.7", "127.0.0.1"),
        ("http://perf.example.com", 2, "10.0.0.9", "1.1.1.1, 203.0.113.7, 10.0.0.8", "203.0.113.7"),
    ],
)
def test_a_forwarded_address_is_believed_only_behind_a_proxy(
    rf, settings, url, proxies, peer, forwarded, expected
):
    settings.PERFDB_URL, settings.PERFDB_PROXIES = url, proxies
    request = rf.get("/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded)
    assert client_address(request) == expected


def test_visitors_behind_a_proxy_are_counted_apart(admin, settings):
    settings.PERFDB_URL = "https://perf.example.com"

    def attempt(visitor, password):
        client = Client(headers={"X-Forwarded-For": visitor})
        return client.post("/sign-in/", {"username": "admin", "password": password}).status_code

    assert [attempt("203.0.113.7", "wrong") for _ in range(6)][-1] == 429
    assert attempt("203.0.113.8", "correct horse") == 302
