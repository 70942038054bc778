"""The roles that come from groups and domains."""

import io

import pytest

from perfdb.accounts.models import MappedMember, RoleMapping
from perfdb.maintenance.delete_project import delete_project
from perfdb.maintenance.export_project import export_project
from perfdb.maintenance.import_project import import_project
from perfdb.projects.models import Member
from tests.support.people import join
from tests.support.sign_in import emailed_link

MAPPINGS, MEMBERS = "/p/demo/settings/mappings/", "/p/demo/settings/members/"


def add(api, name, role, kind="oidc"):
    return api.send("mappings/", {"kind": kind, "name": name, "role": role})["id"]


def role_of(name):
    return Member.objects.filter(user__username=name).values_list("role", flat=True).first()


def test_a_role_follows_the_groups_at_each_sign_in(oidc, api, project):
    add(api, "staff", "viewer")
    add(api, "perf", "admin")
    ada = oidc.sign_in("ada", groups=["staff", "perf"])
    ada.post("/p/demo/settings/tokens/", {"scope": "admin"})
    assert role_of("ada") == "admin"
    oidc.sign_in("ada", groups=["staff", "Perf", 7, {}])
    assert role_of("ada") == "viewer"
    assert project.tokens.get(created_by__username="ada").revoked_at
    oidc.sign_in("ada")
    assert (role_of("ada"), ada.get("/p/demo/").status_code) == (None, 404)


def test_removing_a_mapping_ends_its_roles_at_once(oidc, api, boss):
    staff, perf = add(api, "staff", "viewer"), add(api, "perf", "maintainer")
    oidc.sign_in("ada", groups=["staff", "perf"])
    boss.post(f"{MAPPINGS}{perf}/remove/")
    assert role_of("ada") == "viewer"
    api.send(f"mappings/{staff}/", method="DELETE")
    assert (role_of("ada"), role_of("boss")) == (None, "admin")


def test_the_last_admin_cannot_remove_the_mapping_that_makes_them_one(oidc, api):
    pk = add(api, "perf", "admin")
    ada = oidc.sign_in("ada", groups=["perf"])
    assert "last admin" in ada.post(f"{MAPPINGS}{pk}/remove/").text
    assert (role_of("ada"), RoleMapping.objects.count()) == ("admin", 1)


def test_a_role_given_by_hand_stays_and_a_removal_warns_of_the_mapping(oidc, api, boss):
    add(api, "perf", "admin")
    oidc.sign_in("ada", groups=["perf"])
    assert "role from a group or domain" in boss.get(MEMBERS).text
    boss.post(MEMBERS, {"user": "ada", "initial-role": "admin", "role": "viewer"})
    for groups in ([], ["perf"]):
        oidc.sign_in("ada", groups=groups)
        assert role_of("ada") == "viewer"
    pk = Member.objects.get(user__username="ada").pk
    assert "makes them admin again" in boss.post(f"{MEMBERS}{pk}/remove/", follow=True).text


@pytest.mark.parametrize("domain", ["sub.example.com", "badexample.com", "example.com.example"])
def test_a_domain_fits_only_itself(oidc, api, domain):
    add(api, "@Example.COM", "viewer", "domain")
    oidc.sign_in("eve", email=f"eve@{domain}")
    oidc.sign_in("ada")
    assert (role_of("eve"), role_of("ada")) == (None, "viewer")


def test_a_domain_needs_a_confirmed_address(api, project, mailoutbox):
    add(api, "example.com", "viewer", "domain")
    ada = join(project, "ada")
    ada.member.delete()
    ada.post("/sign-out/")
    assert ada.post("/sign-in/", {"username": "ada", "password": "correct horse"}).url == "/"
    assert role_of("ada") is None
    for address, role in (("ada@example.com", "viewer"), ("ada@home.example", None)):
        ada.post("/account/", {"email": address, "password": "correct horse"})
        ada.post(emailed_link(mailoutbox))
        assert role_of("ada") == role


@pytest.mark.parametrize(
    ("kind", "name", "words"),
    [
        ("domain", "*.example.com", "Give a domain"),
        ("domain", "ada@example.com", "Give a domain"),
        ("domain", "EXAMPLE.com", "mapped already, to viewer"),
        ("gitlab", "https://git.example.com/acme", "Give its path"),
        ("github", "acme", "valid choice"),
    ],
)
def test_a_mapping_that_cannot_work_is_refused(oidc, api, boss, kind, name, words):
    add(api, "example.com", "viewer", "domain")
    form = {"kind": kind, "name": name, "role": "admin"}
    assert words in boss.post(MAPPINGS, form).text
    assert api.request("POST", "mappings/", form).status_code in (400, 409)


def test_mappings_move_with_a_project(oidc, api, project):
    add(api, "perf", "maintainer")
    oidc.sign_in("ada", groups=["perf"])
    file = io.BytesIO(b"".join(export_project(project)))
    delete_project(project)
    assert not (RoleMapping.objects.exists() or MappedMember.objects.exists())
    import_project(file)
    assert (RoleMapping.objects.get().name, role_of("ada")) == ("perf", "maintainer")
    oidc.sign_in("ada")
    assert role_of("ada") is None
