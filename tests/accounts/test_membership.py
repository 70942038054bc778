"""What ends with a membership, and what may not be changed by accident."""

import pytest
from django.contrib.auth.models import User

from perfdb.projects.models import Project
from tests.support.people import join, take_mail
from tests.support.runs import Api, noisy

MEMBERS, TOKENS = "/p/demo/settings/members/", "/p/demo/settings/tokens/"


def make_token(client, scope):
    return Api("demo", client.post(TOKENS, {"scope": scope}).context["secret"])


def works(token):
    return token.request("GET", "/api/v1/token/").status_code == 200


def set_role(client, member, role):
    row = {"user": member.user.username, "initial-role": member.role, "role": role}
    return client.post(MEMBERS, row, follow=True)


@pytest.mark.parametrize("where", ["page", "api"])
def test_a_subscription_from_before_the_membership_ends_with_it(api, project, mailoutbox, where):
    for wish in ({"digest": True}, {"pattern": "b*"}):
        api.send("subscriptions/", {"email": "ADA@example.com"} | wish)
    ada, boss = join(project, "ada"), join(project, "boss", "admin")
    api.post_history(noisy(100, 130))
    if where == "page":
        boss.post(f"{MEMBERS}{ada.member.pk}/remove/")
    else:
        api.send(f"members/{ada.member.pk}/", method="DELETE")
    assert (take_mail(mailoutbox), api.list("subscriptions/")) == ({}, [])


def test_a_removed_admins_tokens_end_and_so_do_those_made_with_them(api, project):
    leaver, stayer = join(project, "leaver", "admin"), join(project, "stayer", "admin")
    own, other = make_token(leaver, "admin"), make_token(stayer, "read")
    made_by_token = Api("demo", own.send("tokens/", {"scope": "upload"})["token"])
    makers = [each["created_by"] for each in api.list("tokens/")]
    assert makers == ["leaver", "stayer", "leaver", None]
    assert "Made by leaver" in stayer.get(TOKENS).text

    page = stayer.post(f"{MEMBERS}{leaver.member.pk}/remove/", follow=True).text
    assert "Revoked 2 tokens" in page and "no known maker" in page
    assert [works(each) for each in (own, made_by_token, other, api)] == [False, False, True, True]


def test_a_demotion_revokes_the_tokens_that_can_do_more_than_the_new_role(project):
    ada, boss = join(project, "ada", "admin"), join(project, "boss", "admin")
    tokens = {scope: make_token(ada, scope) for scope in ("read", "upload", "worker", "admin")}
    set_role(boss, ada.member, "maintainer")
    assert [scope for scope, token in tokens.items() if works(token)] == ["read", "upload"]
    User.objects.filter(username="ada").update(is_active=False)
    assert not works(tokens["read"])


def test_a_removed_members_alerts_go_to_the_next_owner_or_to_nobody(api, project):
    ada, bob = join(project, "ada"), join(project, "bob")
    api.send("owners/", {"pattern": "bench", "user": "ada"})
    api.send("owners/", {"pattern": "*", "user": "bob"})
    api.post_history(noisy(100, 130))
    for leaver, before, after in ((ada, "ada", "bob"), (bob, "bob", None)):
        assert api.alerts()[0]["assignee"] == before
        api.send(f"members/{leaver.member.pk}/", method="DELETE")
        assert api.alerts()[0]["assignee"] == after
    assert api.list("owners/") == []


@pytest.mark.parametrize("typed", ["ada", "ADA@example.com"])
def test_adding_someone_who_is_a_member_is_refused(project, typed):
    ada, boss = join(project, "ada", "admin"), join(project, "boss", "admin")
    page = boss.post(MEMBERS, {"user": typed, "role": "viewer"})
    ada.member.refresh_from_db()
    assert "is a member already, as admin" in page.text and ada.member.role == "admin"


def test_the_last_admin_cannot_step_down_until_there_is_another(project):
    ada, bob = join(project, "ada", "admin"), join(project, "bob")
    token = make_token(ada, "admin")
    assert "last admin" in set_role(ada, ada.member, "viewer").text
    assert ada.post(f"{MEMBERS}{ada.member.pk}/remove/").status_code == 409
    assert token.request("POST", "members/", {"user": "ada", "role": "viewer"}).status_code == 409
    assert token.request("DELETE", f"members/{ada.member.pk}/").status_code == 409
    set_role(ada, bob.member, "admin")
    assert set_role(ada, ada.member, "viewer").status_code == 200
    assert dict(project.members.values_list("user__username", "role"))["ada"] == "viewer"


def test_reloading_the_page_of_a_new_token_makes_no_second(project):
    ada = join(project, "ada", "admin")
    form = {"scope": "read", "name": "ci", "csrfmiddlewaretoken": "first page"}
    secret = ada.post(TOKENS, form).context["secret"]
    again = ada.post(TOKENS, form, follow=True).text
    assert "made already" in again and secret not in again and project.tokens.count() == 1
    ada.post(TOKENS, form | {"csrfmiddlewaretoken": "second page"})
    assert project.tokens.count() == 2


def test_an_admin_deletes_the_project_by_typing_its_slug(api, project):
    page, ada = "/p/demo/settings/delete/", join(project, "ada", "admin")
    api.send("owners/", {"pattern": "*", "user": "ada"})
    api.post_history(noisy(100, 130))
    assert join(project, "bob").post(page, {"slug": "demo"}).status_code == 403
    assert "not this project" in ada.post(page, {"slug": "Demo!"}).text
    assert "is deleted" in ada.post(page, {"slug": "demo"}, follow=True).text
    assert not Project.objects.exists()
