"""Every route, with every role and token scope."""

import re

import pytest
from django.contrib.auth.models import User
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse

from perfdb.alerts.models import Alert
from perfdb.jobs.models import Notice
from perfdb.projects.models import Member, Project
from perfdb.projects.tokens import find_token
from tests.support.experiments import add_experiment
from tests.support.forges import stored_connection
from tests.support.runs import Api, noisy, run

ADMINS = {"admin token", "admin"}
MAINTAINERS = ADMINS | {"maintainer"}
READERS = MAINTAINERS | {"viewer", "read token"}
RUN_READERS = READERS | {"upload token"}
UPLOADERS = MAINTAINERS | {"upload token"}
WORKERS = ADMINS | {"worker token"}
INSIDERS = RUN_READERS | WORKERS
OUTSIDERS = {"anonymous", "stranger", "other project's token"}
PUBLIC = "and anyone, if the project is public"

ROUTES = {
    "GET projects-detail": (RUN_READERS, PUBLIC),
    "PATCH projects-detail": ADMINS,
    "GET acceptances-list": READERS,
    "DELETE acceptances-detail": MAINTAINERS,
    "GET alerts-list": (READERS, PUBLIC),
    "GET alerts-detail": (READERS, PUBLIC),
    "PATCH alerts-detail": MAINTAINERS,
    "GET annotations-list": (READERS, PUBLIC),
    "POST annotations-list": MAINTAINERS,
    "GET annotations-detail": (READERS, PUBLIC),
    "PATCH annotations-detail": MAINTAINERS,
    "DELETE annotations-detail": MAINTAINERS,
    "GET backfills-list": READERS,
    "POST backfills-list": ADMINS,
    "GET backfills-detail": READERS,
    "POST backfills-cancel": MAINTAINERS,
    "GET channels-list": ADMINS,
    "POST channels-list": ADMINS,
    "GET channels-detail": ADMINS,
    "PATCH channels-detail": ADMINS,
    "DELETE channels-detail": ADMINS,
    "POST channels-test": ADMINS,
    "POST channels-secret": ADMINS,
    "GET deliveries-list": ADMINS,
    "GET deliveries-detail": ADMINS,
    "POST deliveries-retry": ADMINS,
    "POST deliveries-skip": ADMINS,
    "GET credentials-list": ADMINS,
    "POST credentials-list": ADMINS,
    "DELETE credentials-detail": ADMINS,
    "GET compare": (RUN_READERS, PUBLIC),
    "GET dashboards-list": (READERS, PUBLIC),
    "POST dashboards-list": MAINTAINERS,
    "GET dashboards-detail": (READERS, PUBLIC),
    "PATCH dashboards-detail": MAINTAINERS,
    "DELETE dashboards-detail": MAINTAINERS,
    "GET compare-sides": (RUN_READERS, PUBLIC),
    "GET report": (READERS, PUBLIC),
    "GET report-markdown": (READERS, PUBLIC),
    "GET health": (READERS, PUBLIC),
    "GET tags-list": (RUN_READERS, PUBLIC),
    "POST tags-list": UPLOADERS,
    "DELETE tags-detail": MAINTAINERS,
    "GET churn-list": READERS,
    "GET key-rules-list": READERS,
    "POST key-rules-list": MAINTAINERS,
    "DELETE key-rules-detail": MAINTAINERS,
    "GET environment-merges-list": READERS,
    "POST environment-merges-list": MAINTAINERS,
    "DELETE environment-merges-detail": MAINTAINERS,
    "GET exclusions-list": READERS,
    "POST exclusions-list": MAINTAINERS,
    "DELETE exclusions-detail": MAINTAINERS,
    "GET experiments-list": (READERS, PUBLIC),
    "POST experiments-list": MAINTAINERS,
    "GET experiments-detail": (READERS, PUBLIC),
    "POST experiments-claim": UPLOADERS,
    "POST experiments-finding": UPLOADERS,
    "GET export": ADMINS,
    "GET forges-list": ADMINS,
    "POST forges-list": ADMINS,
    "PATCH forges-detail": ADMINS,
    "DELETE forges-detail": ADMINS,
    "GET forges-log": ADMINS,
    "POST forges-retry": ADMINS,
    "GET issues-list": READERS,
    "POST issues-list": MAINTAINERS,
    "GET jobs-list": READERS,
    "GET jobs-detail": READERS,
    "GET jobs-log": READERS,
    "GET jobs-trace": READERS,
    "POST jobs-cancel": MAINTAINERS,
    "POST jobs-claim": WORKERS,
    "POST jobs-renew": WORKERS,
    "POST jobs-report": WORKERS,
    "GET mappings-list": ADMINS,
    "POST mappings-list": ADMINS,
    "DELETE mappings-detail": ADMINS,
    "GET matches": READERS,
    "GET members-list": ADMINS,
    "POST members-list": ADMINS,
    "DELETE members-detail": ADMINS,
    "GET notices-list": READERS,
    "GET owners-list": READERS,
    "POST owners-list": MAINTAINERS,
    "DELETE owners-detail": MAINTAINERS,
    "GET repositories-list": READERS,
    "POST repositories-list": ADMINS,
    "GET repositories-detail": READERS,
    "PATCH repositories-detail": ADMINS,
    "DELETE repositories-detail": ADMINS,
    "GET rules-list": READERS,
    "POST rules-list": MAINTAINERS,
    "DELETE rules-detail": MAINTAINERS,
    "GET runs-list": (RUN_READERS, PUBLIC),
    "POST runs-list": UPLOADERS,
    "GET runs-detail": (RUN_READERS, PUBLIC),
    "GET runs-comparison": (RUN_READERS, PUBLIC),
    "GET runs-document": (RUN_READERS, PUBLIC),
    "GET runs-test-results": (RUN_READERS, PUBLIC),
    "POST runs-side-by-side": UPLOADERS,
    "POST runs-accept": MAINTAINERS,
    "GET schedules-list": READERS,
    "POST schedules-list": ADMINS,
    "GET schedules-detail": READERS,
    "PATCH schedules-detail": ADMINS,
    "DELETE schedules-detail": ADMINS,
    "POST schedules-run": MAINTAINERS,
    "GET series-list": (READERS, PUBLIC),
    "GET series-detail": (READERS, PUBLIC),
    "PATCH series-detail": MAINTAINERS,
    "GET alerts-changes": (READERS, PUBLIC),
    "GET series-changes": (READERS, PUBLIC),
    "GET series-history": (READERS, PUBLIC),
    "POST series-merge": MAINTAINERS,
    "DELETE series-merge": MAINTAINERS,
    "GET results": (READERS, PUBLIC),
    "GET chart-png": (READERS, PUBLIC),
    "GET chart-svg": (READERS, PUBLIC),
    "GET subscriptions-list": ADMINS,
    "POST subscriptions-list": ADMINS,
    "DELETE subscriptions-detail": ADMINS,
    "GET tokens-list": ADMINS,
    "POST tokens-list": ADMINS,
    "DELETE tokens-detail": ADMINS,
    "GET workers-list": READERS,
    "POST workers-list": WORKERS,
    "POST workers-poll": WORKERS,
    "POST workers-leave": WORKERS,
    "DELETE workers-detail": ADMINS,
}
# Tested one by one below, as they belong to no project.
GLOBAL_ROUTES = {"GET projects-list", "POST projects-list", "GET token", "GET schema", "GET docs"}
SECRETS = ("secret-host", "secret-log", "@secret.example")


def api_routes(resolver=None):
    for pattern in (resolver or get_resolver("perfdb.api.urls")).url_patterns:
        if isinstance(pattern, URLResolver):
            yield from api_routes(pattern)
        elif view := getattr(pattern.callback, "cls", None):
            offered = getattr(pattern.callback, "actions", None) or dir(view)
            for method in {"get", "post", "put", "patch", "delete"} & {*view.http_method_names}:
                if method in offered:
                    yield (
                        f"{method.upper()} {pattern.name}",
                        "pk" in pattern.pattern.regex.groupindex,
                    )


@pytest.fixture
def rows(api):
    """One row of each kind, by the first word of its routes' names."""
    system = {"hostname": "secret-host", "software": {"node": "secret-host"}}
    api.post_history(noisy(100, 130), system=system, log="secret-log")
    error = "crashed on secret-host.lan\nsecret-log"
    failing = run(41, {"bench": 130, "b": {"error": error}}, system=system)
    failing["commit"]["author"] = "Author <author@secret.example>"
    ids = {
        "runs": api.post_run(failing | {"log": "secret-log"})["id"],
        "alerts": api.alerts()[0]["id"],
    }
    ids["series"] = ids["chart"] = api.series()["id"]
    api.send(f"alerts/{ids['alerts']}/", {"comment": "Ask ops@secret.example"}, "PATCH")
    for name, body in {
        "annotations": {"text": "Moved secret-host, ask ops@secret.example", "commit": "c21"},
        "credentials": {"url": "https://secret-host", "secret": "secret-log"},
        "dashboards": {"title": "secret-host", "panels": [{"kind": "grid", "q": "secret-host"}]},
        "exclusions": {"run_ids": [api.history()[0]["run"]]},
        "mappings": {"kind": "domain", "name": "secret.example", "role": "viewer"},
        "members": {"user": "someone@secret.example", "role": "viewer"},
        "owners": {"pattern": "*", "user": "someone"},
        "repositories": {"suite": "other", "location": "secret-host:code.git"},
        "rules": {"pattern": "x", "relative_floor": 0.1},
        "schedules": {"name": "n", "suites": ["cast"]},
        "subscriptions": {"email": "someone@secret.example"},
        "tags": {"name": "v1", "commit": "c20"},
        "tokens": {"scope": "read"},
        "workers": {"name": "secret-host", "devices": [{"id": "cpu", "kind": "cpu"}]},
    }.items():
        ids[name] = api.send(f"{name}/", body)["id"]
    (ids["jobs"],) = api.send(f"schedules/{ids['schedules']}/run/")["jobs"]
    asked = {"schedule": ids["schedules"], "range": "2.12.0"}
    ids["backfills"] = api.send("backfills/", asked)["id"]
    attempt = {"worker": ids["workers"], "attempt": 1}
    api.send(f"jobs/{ids['jobs']}/claim/", attempt)
    api.send(f"jobs/{ids['jobs']}/report/", attempt | {"error": "secret-log", "trace": "AAAA"})
    ids["experiments"] = add_experiment(Alert.objects.get(pk=ids["alerts"]), "secret-host").pk
    candidate = api.post_run(run(42, 300, base="c40"))["id"]
    accepted = api.send(f"runs/{candidate}/accept/", {"reason": "Ask ops@secret.example"})
    ids["acceptances"] = accepted["acceptances"][0]["id"]
    channel = Project.objects.get(slug="demo").receivers.create(kind="webhook", name="secret-host")
    delivery = channel.deliveries.create(project=channel.project, channel="webhook", kind="event")
    ids |= {"channels": channel.pk, "deliveries": delivery.pk}
    Notice.objects.create(schedule_id=ids["schedules"], reason="secret-log")
    merge = channel.project.environment_merges.create(environment="old", into="default")
    ids["environment"] = merge.pk
    ids["key"] = channel.project.key_rules.create(suite="suite", param="tmp").pk
    ids["forges"] = stored_connection(Project.objects.get(slug="demo")).pk
    return ids


@pytest.fixture
def visitors(project, make_token):
    def signed_in(name, role=None):
        client, user = Client(), User.objects.create(username=name)
        if role:
            Member.objects.create(project=project, user=user, role=role)
        client.force_login(user)
        return client

    other = Project.objects.create(slug="other")
    return {
        "anonymous": Client(),
        "stranger": signed_in("stranger"),
        "other project's token": Api("other", make_token(other, "admin")).client,
        **{role: signed_in(role, role) for role in ("viewer", "maintainer", "admin")},
        **{
            f"{scope} token": Api("demo", make_token(project, scope)).client
            for scope in ("read", "upload", "worker", "admin")
        },
    }


def attempt(client, route, has_id, rows, slug="demo"):
    method, name = route.split()
    path = reverse(f"api:{name}", args=[slug, *[rows.get(name.partition("-")[0])] * has_id])
    query = "?before=c40&after=c41" if name == "compare" else ""
    with transaction.atomic():
        response = client.generic(method, path + query, "{}", "application/json")
        body = b"".join(response) if response.streaming else response.content
        transaction.set_rollback(True)
    return response.status_code, body.decode(errors="replace")


def test_every_route_is_listed():
    assert {route for route, _ in api_routes()} == ROUTES.keys() | GLOBAL_ROUTES


@pytest.mark.parametrize("public", [False, True])
def test_each_route_admits_exactly_its_visitors(project, rows, visitors, public):
    Project.objects.filter(pk=project.pk).update(public=public)
    for route, has_id in api_routes():
        if route in GLOBAL_ROUTES:
            continue
        allowed, *for_anyone = (
            ROUTES[route] if isinstance(ROUTES[route], tuple) else [ROUTES[route]]
        )
        for who, client in visitors.items():
            status, body = attempt(client, route, has_id, rows)
            if who in allowed or (public and for_anyone):
                assert status in (200, 201, 204, 400), (route, who, body)
            else:
                hidden = who in OUTSIDERS and not public
                assert status == (401 if who == "anonymous" else 404 if hidden else 403), (
                    route,
                    who,
                )
                assert re.fullmatch(r'\{"detail":".+","field":null\}', body)
            if who not in allowed:
                assert not [secret for secret in SECRETS if secret in body], (route, who)


def test_one_projects_rows_cannot_be_reached_through_another(rows, visitors):
    for route, has_id in api_routes():
        if has_id:
            status, _ = attempt(visitors["other project's token"], route, True, rows, "other")
            assert status == 404, route
    compared = f"/api/v1/projects/other/compare/?before=run:{rows['runs']}&after=run:{rows['runs']}"
    assert visitors["other project's token"].get(compared).status_code == 400


def test_a_private_project_looks_like_one_that_does_not_exist(visitors):
    for who, client in visitors.items():
        listed = [each["slug"] for each in client.get("/api/v1/projects/").json()["results"]]
        assert ("demo" in listed) == (who in INSIDERS)
        private, absent = (
            client.get(f"/api/v1/projects/{slug}/runs/") for slug in ("demo", "none")
        )
        assert (private.text == absent.text.replace("none", "demo")) == (who in OUTSIDERS)


def test_only_a_superuser_creates_projects(visitors):
    def create(client):
        return client.post("/api/v1/projects/", {"slug": "new"}, "application/json")

    assert {create(client).status_code for client in visitors.values()} == {401, 403}
    User.objects.filter(username="stranger").update(is_superuser=True)
    assert create(visitors["stranger"]).json()["public"] is False


@pytest.mark.parametrize("path", ["/healthz", "/api/schema/", "/api/docs/"])
def test_the_health_check_and_the_reference_need_no_token(db, client, path):
    assert client.get(path).status_code == 200


def test_a_token_is_shown_once_stored_hashed_and_can_be_revoked(api):
    made = api.send("tokens/", {"scope": "read", "name": "ci"})
    reader = Api("demo", made["token"])
    described = {"project": "demo", "projects": ["demo"], "name": "ci", "scope": "read"}
    assert reader.get("/api/v1/token/") == described
    assert made["token"] not in str([api.list("tokens/"), vars(find_token(made["token"]))])
    api.send(f"tokens/{made['id']}/", method="DELETE")
    assert reader.request("GET", "runs/").status_code == 401


def test_a_session_needs_its_csrf_token_to_write(project, admin_user):
    client = Client(enforce_csrf_checks=True)
    client.force_login(admin_user)
    response = client.post("/api/v1/projects/demo/runs/", run(1, 1.0), "application/json")
    assert response.status_code == 403


def test_requests_past_the_rate_are_refused_with_a_time_to_wait(api, settings):
    settings.PERFDB_REQUESTS_PER_MINUTE = 2
    # Five, so that three fall within one minute wherever it ends.
    refused = [r for r in (api.request("GET", "runs/") for _ in range(5)) if r.status_code == 429]
    assert 0 < int(refused[0]["Retry-After"]) <= 60
