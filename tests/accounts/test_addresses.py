"""Invitations, and setting one's own address."""

from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.test import Client
from django.utils.http import urlsafe_base64_encode

from perfdb.projects.models import Project
from perfdb.server.first_start import set_up
from tests.support.people import join, take_mail
from tests.support.runs import Api, noisy
from tests.support.sign_in import emailed_link, use_password_link, who

MEMBERS = "/p/demo/settings/members/"


def ask(client, email, password="correct horse"):
    return client.post("/account/", {"email": email, "password": password})


def email_of(name):
    return User.objects.get(username=name).email


def member_id(name):
    return User.objects.get(username=name).memberships.get().pk


def test_an_invitation_leads_to_the_project_and_confirms_the_address(boss, mailoutbox):
    page = boss.post(MEMBERS, {"user": "ada@example.com", "role": "viewer"}, follow=True)
    assert "invitation is on its way to ada@example.com" in page.text
    assert "demo, as viewer" in take_mail(mailoutbox)["ada"].body
    boss.post(f"{MEMBERS}{member_id('ada')}/invite/")
    ada = use_password_link(emailed_link(mailoutbox))
    assert ada.get("/p/demo/").status_code == 200 and ">Confirmed<" in ada.get("/account/").text
    assert boss.post(f"{MEMBERS}{member_id('ada')}/invite/").status_code == 409


def test_an_invitation_is_not_sent_after_its_member_was_removed(api, mailoutbox):
    member = api.send("members/", {"user": "ada@example.com", "role": "viewer"})
    api.send(f"members/{member['id']}/", method="DELETE")
    assert take_mail(mailoutbox) == {}


def test_a_link_and_a_mixed_case_address_from_an_earlier_release_work(db, client):
    user = User.objects.create_user("ada", "Ada@example.com", "correct horse")
    uid, token = urlsafe_base64_encode(b"%d" % user.pk), default_token_generator.make_token(user)
    assert who(use_password_link(f"/password/set/{uid}/{token}/")) == "ada"
    client.post("/sign-in/", {"username": "ada@EXAMPLE.com", "password": "a long new phrase"})
    assert who(client) == "ada"
    for cut in (f"{uid}/{token}", f"!/{token}", f"{'OTk5' * 6}/x", f"{uid}/set-password"):
        assert "no longer works" in Client().get(f"/password/set/{cut}/").text


def test_an_account_that_an_admin_could_take_is_not_added_by_address(boss, make_token, mailoutbox):
    boss.post(MEMBERS, {"user": "ada@example.com", "role": "viewer"})
    boss.post(f"{MEMBERS}{member_id('ada')}/link/")
    other = Api("other", make_token(Project.objects.create(slug="other"), "admin"))
    ada = {"user": "ada@example.com", "role": "admin"}
    assert (other.request("POST", "members/", ada).status_code, other.list("members/")) == (409, [])
    use_password_link(emailed_link(mailoutbox))
    assert other.send("members/", ada)["user"] == "ada"


def test_the_first_admin_sets_an_address(db, client, mailoutbox):
    password = set_up("smoke").split("password")[1].split()[0]
    page = client.post("/sign-in/", {"username": "admin", "password": password}, follow=True)
    assert "You have no email address" in page.text
    ask(client, "Root@example.com", password)
    link = emailed_link(mailoutbox)
    assert "root@example.com" in client.get(link).text and email_of("admin") == ""
    client.post(link)
    assert email_of("admin") == "root@example.com" and "does not work" in client.post(link).text


def test_a_later_start_gives_the_admin_an_address_but_replaces_none(db, settings):
    set_up("smoke")
    for settings.PERFDB_ADMIN_EMAIL in ("first@example.com", "second@example.com"):
        set_up("smoke")
        assert email_of("admin") == "first@example.com"


def test_mail_moves_to_a_new_address_and_still_ends_with_the_membership(api, project, mailoutbox):
    api.send("subscriptions/", {"email": "ADA@example.com"})
    ada = join(project, "ada")
    ask(ada, "new@example.com")
    ada.post(emailed_link(mailoutbox))
    assert [each["email"] for each in api.list("subscriptions/")] == ["new@example.com"]
    api.send(f"members/{ada.member.pk}/", method="DELETE")
    api.post_history(noisy(100, 130))
    assert take_mail(mailoutbox) == {}


def test_a_waiting_address_gives_nothing(api, project, client, mailoutbox):
    eve = join(project, "eve")
    ask(eve, "ada@example.com")
    link = emailed_link(mailoutbox)
    client.post("/password/reset/", {"email": "ada@example.com"})
    assert take_mail(mailoutbox) == {}
    assert client.post(link).url.startswith("/sign-in/")
    assert "does not work" in join(project, "bob").post(link).text
    assert api.send("members/", {"user": "ada@example.com", "role": "admin"})["user"] == "ada"
    assert "Another account has" in eve.post(link, follow=True).text
    assert (email_of("eve"), email_of("bob")) == ("eve@example.com", "bob@example.com")


def test_a_newer_request_ends_the_older_link(boss, mailoutbox):
    ask(boss, "typo@example.com")
    link = emailed_link(mailoutbox)
    ask(boss, "right@example.com")
    assert "does not work" in boss.post(link).text and email_of("boss") == "boss@example.com"


def test_changing_the_address_needs_the_password_and_is_limited(boss, project, mailoutbox):
    assert [ask(boss, "a@example.com", "wrong").status_code for _ in range(6)] == [200] * 5 + [429]
    assert take_mail(mailoutbox) == {}
    ada = join(project, "ada")
    assert [ask(ada, f"{n}@example.com").status_code for n in range(6)] == [302] * 5 + [429]
