"""Codespeed's and Conbench's clients, unmodified."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pyperf
import pytest
from benchadapt import BenchmarkResult
from benchadapt.adapters import CallableAdapter
from django.contrib.auth.models import User
from django.utils import timezone

from perfdb.projects.tokens import create_token
from perfdb.results.growing_runs import close_quiet_runs
from tests.support.runs import analyze

RESULT = {
    "commitid": "c1",
    "branch": "main",
    "project": "interpreter",
    "executable": "python",
    "benchmark": "nbody",
    "environment": "bench1",
    "result_value": 0.25,
}


def values(api):
    return {
        each["name"]: [point["value"] for point in api.history(each["name"])]
        for each in api.list("series/")
    }


@pytest.fixture
def codespeed(client, project, make_token):
    address = f"/codespeed/{make_token(project, 'upload')}/result/add/"

    def post(*changes):
        return client.post(f"{address}json/", {"json": json.dumps([RESULT | c for c in changes])})

    post.address = address
    return post


def test_pyperformance_uploads(live_server, api, project, make_token, tmp_path):
    metadata = {"commit_id": "9f2c41d0", "commit_branch": "main"}
    metadata["commit_date"] = "2026-01-05T10:00:00+00:00"
    runs = [
        pyperf.Run(samples, metadata=metadata | {"name": name}, collect_metadata=False)
        for name, samples in {"nbody": [0.1, 0.3], "regex": [2.0]}.items()
    ]
    pyperf.BenchmarkSuite([pyperf.Benchmark([run]) for run in runs]).dump(f"{tmp_path}/a.json")
    (tmp_path / "upload.conf").write_text(
        f"[config]\njson_dir = {tmp_path}/json\n[scm]\nrepo_dir = {tmp_path}\n"
        f"[compile]\nbench_dir = {tmp_path}\n[upload]\nenvironment = bench1\n"
        f"url = {live_server.url}/codespeed/{make_token(project, 'upload')}/\n"
        "executable = python\nproject = CPython\n"
    )
    command = [sys.executable, "-m", "pyperformance", "upload", "upload.conf", "a.json"]
    subprocess.run(command, cwd=tmp_path, check=True)
    (run,) = api.list("runs/")
    assert (run["suite"], run["environment"], run["commit"]) == ("CPython", "bench1", "9f2c41d0")
    assert values(api) == {"nbody": [pytest.approx(0.2)], "regex": [2.0]}


def test_single_results_make_one_run_and_a_retry_adds_nothing(client, codespeed, api):
    for name in ("nbody", "regex", "nbody"):
        answer = client.post(codespeed.address, RESULT | {"benchmark": name, "std_dev": "None"})
        assert answer.status_code == 202
    assert len(api.list("runs/")) == 1
    assert values(api) == {"nbody": [0.25], "regex": [0.25]}


def test_a_time_of_minus_one_is_a_failure(codespeed, api):
    codespeed({"result_value": -1}, {"benchmark": "regex"})
    (run,) = api.list("runs/")
    assert [each["name"] for each in api.get(f"runs/{run['id']}/")["failures"]] == ["nbody"]
    assert values(api) == {"regex": [0.25]}


def test_a_list_with_a_bad_item_stores_nothing(codespeed, api):
    answer = codespeed({}, {"benchmark": "regex", "result_value": "fast"})
    assert answer.status_code == 400 and b"json[1].result_value" in answer.content
    assert api.list("runs/") == []


@pytest.mark.parametrize("scope", ["read", "worker", "admin"])
def test_an_address_takes_only_an_upload_token(client, project, make_token, scope):
    answer = client.post(f"/codespeed/{make_token(project, scope)}/result/add/", RESULT)
    assert answer.status_code == 403 and not project.runs.exists()


def test_the_token_stays_out_of_the_log(service):
    token = service.new_project("demo", "upload")[0]
    service.variables["PERFDB_LOG_LEVEL"] = "DEBUG"
    service.start_server()
    api = service.api("demo", token)
    for path, status in {"result/add/": 202, "result/add/json/": 400, "changes/": 404}.items():
        answer = api.post(f"{service.url}/codespeed/{token}/{path}", data=RESULT)
        assert answer.status_code == status and token not in answer.text
    service.stop("web")
    assert "/codespeed/" in service.log("web") and token[:12] not in service.log("web")


@pytest.fixture
def conbench(live_server, project, make_token, monkeypatch):
    monkeypatch.setenv("CONBENCH_URL", f"{live_server.url}/conbench")
    monkeypatch.setenv("CONBENCH_EMAIL", "anyone@example.com")
    monkeypatch.setenv("CONBENCH_PASSWORD", make_token(project, "upload"))

    def post(run_id, times, **github):
        github = {"repository": "https://github.com/team/engine", "commit": run_id} | github
        results = [
            BenchmarkResult(
                run_id=run_id,
                batch_id="batch",
                run_reason="commit",
                timestamp=datetime(2026, 1, 5, tzinfo=UTC).isoformat(),
                tags={"name": name, "rows": 10},
                github=github,
                stats={"data": data, "unit": "s"},
            )
            for name, data in times.items()
        ]
        adapter = CallableAdapter(lambda: results)
        adapter.run()
        adapter.post_results()

    return post


def test_benchadapt_s_results_make_one_run_that_is_judged_once_quiet(conbench, api, project):
    times = {"scan": [1.0, 1.2, 1.1], "join": [2.0], "sort": [3.0, None]}
    conbench("c1", times)
    conbench("c1", times)
    close_quiet_runs()
    analyze()
    (run,) = api.list("runs/")
    assert not api.get(f"runs/{run['id']}/")["analyzed"]

    project.runs.update(open_until=timezone.now() - timedelta(seconds=1))
    close_quiet_runs()
    analyze()
    run = api.get(f"runs/{run['id']}/")
    assert run["analyzed"] and (run["suite"], run["commit"]) == ("engine", "c1")
    assert [each["name"] for each in run["failures"]] == ["sort"]
    assert values(api) == {"scan": [1.1], "join": [2.0]}


def test_a_pull_request_or_a_fork_s_branch_joins_no_history(conbench, api):
    conbench("c1", {"scan": [1.0]})
    conbench("c2", {"scan": [2.0]}, pr_number=7)
    conbench("c3", {"scan": [3.0]}, branch="someone:main")
    assert len(api.list("runs/")) == 3 and values(api) == {"scan": [1.0]}


def test_conbench_s_sign_in_needs_a_token_that_uploads(client, project, make_token):
    def sign_in(password):
        return client.post("/conbench/api/login/", {"password": password}, "application/json")

    def post():
        return client.post("/conbench/api/benchmark-results/", {}, "application/json")

    assert sign_in(make_token(project, "read")).status_code == 400
    assert post().status_code == 401
    assert sign_in(make_token(project, "upload")).status_code == 204
    assert post().status_code == 400
    project.tokens.update(revoked_at=timezone.now())
    assert post().status_code == 401


def test_conbench_s_cookie_ends_when_its_token_s_maker_is_deactivated(client, project):
    maker = User.objects.create(username="maker")
    _, token = create_token(project, "upload", by=maker)
    client.post("/conbench/api/login/", {"password": token}, "application/json")
    assert client.post("/conbench/api/benchmarks/", {}, "application/json").status_code == 400
    User.objects.update(is_active=False)
    assert client.post("/conbench/api/benchmarks/", {}, "application/json").status_code == 401
