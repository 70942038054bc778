"""benchmarks/limits.py posts such bodies at full size, and measures their cost."""

import json

import pytest
from django.test import Client

from perfdb.measure import limits
from perfdb.results.models import Run

ENTRY = {"name": "a", "samples": [1.0] * 6}


@pytest.mark.parametrize(
    ("limit", "value", "body"),
    [
        ("BODY_BYTES", 100, {"entries": [ENTRY] * 9}),
        ("JSON_CONTAINERS", 10, {"entries": [ENTRY] * 9}),
        ("ENTRIES", 8, {"entries": [ENTRY] * 9}),
        ("ENTRIES", 8, {"entries": [ENTRY | {"wall_time": float("nan")}] * 9}),
        ("RUNS", 2, [{"entries": [ENTRY]}] * 3),
        ("RESULTS", 5, [{"entries": [ENTRY] * 3}] * 2),
        ("SAMPLES", 10, {"entries": [ENTRY] * 2}),
        ("PARAMS_BYTES", 10, {"entries": [ENTRY | {"params": {"p": "x" * 10}}]}),
        ("CASES_BYTES", 50, {"entries": [{"name": "a" * 10, "warnings": ["w"] * 5}]}),
    ],
)
def test_an_upload_or_a_report_past_a_limit_is_refused(api, monkeypatch, limit, value, body):
    worker = api.send("workers/", {"name": "w", "devices": [{"id": "cpu", "kind": "cpu"}]})
    schedule = api.send("schedules/", {"name": "nightly", "suites": ["cast"]})
    (job,) = api.send(f"schedules/{schedule['id']}/run/")["jobs"]
    attempt = {"worker": worker["id"], "attempt": 1}
    api.send(f"jobs/{job}/claim/", attempt)
    report = attempt | {"runs": body if isinstance(body, list) else [body]}

    monkeypatch.setattr(limits, limit, value)
    for response in (
        api.request("POST", "runs/", body),
        api.request("POST", f"jobs/{job}/report/", report),
    ):
        assert response.status_code == 413 and "limit of" in response.json()["detail"]
    assert not Run.objects.exists()


def test_a_request_that_brings_no_runs_must_be_small(api, client):
    body = json.dumps({"pattern": "x" * limits.REQUEST_BYTES})
    assert api.request("POST", "rules/", body).json()["detail"].endswith("limit of 1 MiB")
    assert api.request("PATCH", api.root, body).status_code == 413
    assert client.post("/sign-in/", {"username": body}).status_code == 413


def test_a_signed_in_person_may_post_a_file_that_is_not_json(project, admin_user):
    client = Client(enforce_csrf_checks=True, headers={"X-CSRFToken": "a" * 32})
    client.force_login(admin_user)
    client.cookies["csrftoken"] = "a" * 32
    response = client.post("/api/v1/projects/demo/runs/", "name,value,unit\na,1,s\n", "text/csv")
    assert response.status_code == 201
