import re

import pytest
from django.test import Client
from django.urls import reverse

from perfdb.projects.models import Project
from perfdb.web.urls import project_routes

SECRETS = ("secret-", "@example.com", "a line of the log")


def read(client, path):
    response = client.get(path)
    assert response.status_code == 200, path
    return response.getvalue().decode()


def every_path(slug):
    for route in project_routes:
        arguments = dict.fromkeys(route.pattern.converters, 1)
        yield reverse(f"web:{route.name}", kwargs=arguments | {"slug": slug})


def test_a_hidden_project_looks_like_an_unknown_one(project, client, django_user_model, make_token):
    outsider = Client()
    outsider.force_login(django_user_model.objects.create_user("outsider"))
    other = make_token(Project.objects.create(slug="other"), "admin")
    script = Client(headers={"Authorization": f"Bearer {other}"})
    for hidden, unknown in zip(every_path("demo"), every_path("none"), strict=True):
        for who, refusal in ((client, 302), (outsider, 404), (script, 404)):
            assert who.get(hidden).status_code == who.get(unknown).status_code in (refusal, 405)
        assert outsider.post(hidden).status_code in (404, 405)
    assert "/p/demo/" not in read(outsider, "/")


def test_the_public_reads_no_hosts_logs_or_addresses(project, furnish, client, admin):
    pages = furnish()
    Project.objects.update(public=True)
    for path in pages.public + pages.data:
        text = read(client, path)
        assert not [secret for secret in SECRETS if secret in text], path
    for path in pages.members + pages.admins:
        assert client.get(path).url.startswith("/sign-in/?next=")
    seen = "".join(read(admin, path) for path in pages.public + pages.data)
    for kind in ("host", "traceback", "repository", "error", "path"):
        assert f"secret-{kind}" in seen
    assert all(secret in seen for secret in SECRETS)


def test_a_viewer_reads_but_changes_nothing(furnish, member):
    pages, viewer = furnish(), member("viewer")
    for path in pages.public + pages.members:
        read(viewer, path)
    assert {viewer.get(path).status_code for path in pages.admins} == {403}
    others = [path for path in every_path("demo") if "subscriptions" not in path]
    assert {viewer.post(path).status_code for path in others} == {403, 405}


def test_another_projects_rows_are_out_of_reach(furnish, admin):
    pages = furnish()
    mine = Project.objects.create(slug="mine")
    Project.objects.get(slug="demo").members.update(project=mine)
    numbered = [path for path in pages.html if path.split("/")[-2].isdecimal()]
    assert len(numbered) >= 5
    for path in numbered:
        assert admin.get(path.replace("/demo/", "/mine/")).status_code == 404


@pytest.mark.parametrize(("scope", "status"), [("read", 200), ("upload", 403), ("worker", 403)])
def test_a_token_reads_the_pages_that_its_scope_covers(
    project, regression, make_token, scope, status
):
    script = Client(headers={"Authorization": f"Bearer {make_token(project, scope)}"})
    assert script.get(regression["url"]).status_code == status
    comparison = script.get(f"/p/demo/runs/{regression['first_bad_run']}/comparison/")
    assert comparison.status_code == (403 if scope == "worker" else 200)


def test_a_wrong_token_is_refused_and_not_sent_to_sign_in(project):
    script = Client(headers={"Authorization": "Bearer mistyped"})
    assert script.get("/p/demo/benchmarks/?format=csv").status_code == 401
    assert script.get("/p/none/benchmarks/?format=csv").status_code == 401


def test_forms_need_a_session_and_its_csrf_token(api, admin, regression):
    form = {"alert": regression["id"], "state": "fixed"}
    assert api.client.post("/p/demo/alerts/triage/", form).url.startswith("/sign-in/")
    strict = Client(enforce_csrf_checks=True)
    strict.cookies = admin.cookies
    assert strict.post("/p/demo/alerts/triage/", form).status_code == 403
    assert api.alerts()[0]["state"] == "open"


def test_every_page_forbids_inline_and_foreign_scripts(furnish, admin):
    for path in [*furnish().html, "/", "/sign-in/", "/nowhere/", "/api/docs/"]:
        policy = admin.get(path)["Content-Security-Policy"].split("; ")
        assert {"script-src 'self'", "default-src 'none'"} <= set(policy), path
        writes_styles = bool(re.search(r"/series/\d+/$|/api/docs/", path))
        assert ("style-src 'self' 'unsafe-inline'" in policy) == writes_styles, path
