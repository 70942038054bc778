import pytest
from django.urls import reverse

from tests.api.test_access import api_routes
from tests.support.runs import run


def refused(response):
    assert response.status_code == 400, response.content
    return response.json()["field"]


def test_running_a_schedule_takes_no_ref(api, project):
    path = f"schedules/{api.send('schedules/', {'name': 'n', 'suites': ['cast']})['id']}/run/"
    assert refused(api.request("POST", path, {"ref": "feature"})) == "ref"
    assert refused(api.request("POST", f"{path}?ref=feature")) == "ref"
    assert not project.jobs.exists()
    assert api.send(path)["jobs"] and api.send(path, {})["jobs"]


def test_an_unknown_filter_is_named_with_those_that_exist(api):
    response = api.request("GET", "alerts/?newer_than=2026-01-01")
    assert refused(response) == "newer_than"
    assert "state, kind, cursor, limit" in response.json()["detail"]
    assert api.get("alerts/?state=open&kind=&limit=5")["results"] == []


def test_every_route_but_those_that_take_runs_refuses_an_unknown_parameter(api):
    tolerant = {"POST runs-list", "POST jobs-report", "POST jobs-renew"}
    tolerant |= {"POST runs-side-by-side", "POST experiments-finding"}
    elsewhere = {"GET schema", "GET docs", "POST projects-list"}
    for route, has_id in api_routes():
        method, name = route.split()
        if route not in tolerant | elsewhere:
            arguments = [] if name in ("token", "projects-list") else ["demo", *[1] * has_id]
            path = reverse(f"api:{name}", args=arguments)
            assert refused(api.request(method, f"{path}?novel=1")) == "novel", route


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("", {"pubic": True}, "pubic"),
        ("rules/", {"pattern": "a", "floor": 0.1}, "floor"),
        ("tokens/", {"scope": "read", "expires": 1}, "expires"),
        ("experiments/", {"run": 1, "ref": "a"}, "ref"),
        ("schedules/", {"name": "n", "suites": ["a"], "subject": {"tag": "v1"}}, "subject.tag"),
    ],
)
def test_an_unknown_field_is_refused_by_name(api, path, body, field):
    assert refused(api.request("POST" if path else "PATCH", path, body)) == field


def test_what_was_read_can_be_sent_back(api):
    settings = api.get("") | {"name": "Renamed"}
    assert api.send("", settings, "PATCH") == settings


def test_an_upload_stays_tolerant(api):
    document = run(1, {"a": {"wall_time": 1.0, "novel": 1}}, novel=1)
    assert "'novel' is unknown" in api.post_run(document, "novel=1")["warnings"][0]
