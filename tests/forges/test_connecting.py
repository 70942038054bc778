"""Connecting a repository, by the pages and by the API, with a token or as a GitHub App."""

import gzip
from datetime import timedelta

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from django.contrib.auth.models import User

from perfdb.client.forges.addresses import find_address
from perfdb.forges.models import Connection, ForgeTask
from perfdb.maintenance.delete_project import delete_project
from perfdb.maintenance.export_project import export_project
from perfdb.projects.models import Member, Project
from testbed.forge_stand_in import TOKEN
from tests.forges.stand_in_github import APP_ID
from tests.support.forges import post_main, post_to_forges, sha
from tests.support.side_by_side import measured, post_in_turns

PAGE = "/p/demo/settings/forge/"


@pytest.fixture
def admin(project, client):
    user = User.objects.create_user("ada")
    Member.objects.create(project=project, user=user, role="admin")
    client.force_login(user)
    return client


@pytest.mark.parametrize(
    ("kind", "url", "api_url", "expected"),
    [
        ("github", "https://github.com/a/b.git", "", "https://api.github.com a/b"),
        ("github", "https://GitHub.com/a/b/?tab=readme", "", "https://api.github.com a/b"),
        ("github", "https://acme.ghe.com/a/b", "", "https://api.acme.ghe.com a/b"),
        ("github", "https://git.example:8443/a/b", "", "https://git.example:8443/api/v3 a/b"),
        ("gitea", "https://example.com/git/a/b", "", "https://example.com/git/api/v1 a/b"),
        ("gitlab", "https://gitlab.com/a/b/c", "", "https://gitlab.com/api/v4 a/b/c"),
        ("gitlab", "http://x/git/a/b", "http://x/git/api/v4/", "http://x/git/api/v4 a/b"),
    ],
)
def test_the_api_is_found_from_the_repositorys_page(kind, url, api_url, expected):
    assert " ".join(find_address(kind, url, api_url)[1:]) == expected


def test_bad_input_is_refused_by_its_field(api, github, settings):
    def refusal(**fields):
        body = {"kind": "github", "url": github.url, "secret": TOKEN} | fields
        answer = api.request("POST", "forges/", body)
        assert answer.status_code == 400
        assert TOKEN not in answer.text
        return answer.json()["detail"]

    assert refusal(kind="svn").startswith("kind:")
    assert refusal(url="git@host:team/code.git").startswith("url:")
    assert refusal(url=github.origin).startswith("url: write it like")
    assert refusal(url=f"{github.url}/pull/7").startswith("url: write it like")
    assert refusal(url=github.url.replace("//", f"//me:{TOKEN}@")).startswith("url: leave the user")
    assert refusal(url=f"{github.url}s").startswith("url: there is no such repository")
    assert refusal(api_url="api").startswith("api_url:")
    assert refusal(secret="two\nlines").startswith("secret: the token holds spaces")
    assert refusal(secret="wrong").startswith("secret: the token is wrong")
    assert refusal(secret="-----BEGIN RSA PRIVATE KEY-----").startswith("app_id:")
    assert refusal(app_id=APP_ID).startswith("secret: this is not an App's private key")
    assert refusal(kind="gitlab", app_id=APP_ID).startswith("app_id:")
    settings.PERFDB_OUTBOUND_ALLOW = []
    assert refusal().startswith("url: 127.0.0.1 is not a public address")
    assert not Connection.objects.exists()


def test_an_app_signs_in_with_its_key_and_renews_its_token(api, github):
    key = rsa.generate_private_key(65537, 2048)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    pem = key.private_bytes(*form, serialization.NoEncryption()).decode()
    github.app_key, github.tokens, github.token_life = key.public_key(), {}, timedelta(minutes=5)
    sign_in = {"kind": "github", "url": github.url, "secret": pem, "app_id": APP_ID}
    assert api.send("forges/", sign_in)["account"] == "perf[bot]"

    def tokens_after_push(name):
        github.set_pull(7, sha(name))
        post_in_turns(api, [measured("parse", 1.5)], sha(name), sha("base"), pull_request=7)
        post_to_forges()
        post_to_forges(later=True)
        assert github.states(sha(name)) == ["failure"]
        return len(github.tokens)

    github.token_life = timedelta(hours=1)
    assert [tokens_after_push("first"), tokens_after_push("second")] == [2, 2]
    github.tokens.clear()
    assert tokens_after_push("third") == 1
    assert [each.author for each in github.notes] == ["perf[bot]"]


def test_an_admin_connects_sets_options_opens_an_issue_and_disconnects(api, admin, gitlab):
    assert PAGE in admin.get("/p/demo/").text
    form = {"kind": "gitlab", "url": gitlab.url, "secret": "mistyped-token"}
    refused = admin.post(PAGE, form).text
    assert "The token is wrong" in refused
    assert "mistyped-token" not in refused

    page = admin.post(PAGE, form | {"secret": f" {TOKEN}\r\n"}, follow=True).text
    assert "Connected to GitLab" in page
    assert "perfdb/demo" in page
    assert TOKEN not in page
    assert Project.objects.get().repository_url == gitlab.url

    own = f"{PAGE}{Connection.objects.get().pk}/"
    assert admin.post(f"{own}options/", {"open_issues": "some"}).status_code == 400
    admin.post(f"{own}options/", {"required_suites": "cpu, gpu", "open_issues": "asked"})
    assert api.list("forges/")[0]["required_suites"] == ["cpu", "gpu"]

    post_main(api, 1.0, 1.3)
    alert = f"/p/demo/alerts/{api.alerts()[0]['id']}/"
    assert "Open an issue" in admin.get(alert).text
    for _ in range(2):
        assert "Being opened" in admin.post(f"{alert}issue/", follow=True).text
    post_to_forges()
    (issue,) = gitlab.issues
    assert f"GitLab issue {issue.number}" in admin.get(alert).text
    assert f"Issue {issue.number} is open" in admin.get(PAGE).text

    assert "Connect a repository" in admin.post(f"{own}remove/", follow=True).text
    assert not ForgeTask.objects.exists()


def test_the_secret_is_write_only_stays_out_of_exports_and_goes_with_its_project(
    api, project, github, gitlab
):
    made = github.connect(api, open_issues="all")
    post_main(api, 1.0, 1.3)
    post_to_forges()
    moved = api.send(f"forges/{made['id']}/", {"api_url": gitlab.origin}, "PATCH")
    assert moved["api_url"] == ""
    assert TOKEN not in repr([made, moved, api.list("forges/"), api.list("issues/")])
    assert TOKEN.encode() not in gzip.decompress(b"".join(export_project(project, passwords=True)))
    delete_project(project)
    assert not (Connection.objects.exists() or ForgeTask.objects.exists())
