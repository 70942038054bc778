import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from perfdb.results.models import Result, Revision, Run, Series, Track
from tests.support.runs import Api, metric, noisy, run


def nothing_is_stored():
    return not any(model.objects.exists() for model in (Run, Series, Revision, Result, Track))


def test_a_run_is_stored_and_read_back(api):
    document = run(1, {"cast": {"samples": [3, 1, 2], "params": {"n": 1}, "iters": 5}})
    document["entries"][0] |= {"extras": {"elements": 64}} | metric(384, "KiB", "memory")
    response = api.request("POST", "runs/", document)

    assert response.status_code == 201
    answer = response.json()
    assert answer["url"] == f"http://127.0.0.1:8000/p/demo/runs/{answer['id']}/"
    assert (answer["kind"], answer["results"]) == ("history", 2)
    point = {"commit": "c1", "commit_time": "2025-01-01T01:00:00Z", "run": answer["id"], "value": 2}
    assert api.history("wall") == [point]
    assert api.get(f"runs/{answer['id']}/")["analyzed"] is False
    assert api.get(f"runs/{answer['id']}/document/")["entries"] == [
        {
            "name": "cast",
            "params": {"n": "1"},
            "iters": 5,
            "wall_time": 2,
            "samples": [3, 1, 2],
            "extras": {"elements": 64},
            "metrics": [{"name": "memory", "value": 393216, "unit": "B", "better": "lower"}],
        }
    ]


def test_a_change_of_unit_stays_in_one_series(api):
    api.post_each([{"a": metric(990, "ns")}, {"a": metric(1.1, "us")}])
    before, after = (point["value"] for point in api.history())
    assert after / before == pytest.approx(1.111, abs=1e-3)


def test_a_unit_of_another_dimension_starts_a_series_with_a_warning(api):
    api.post_run(run(1, {"a": metric(990, "ns")}))
    answer, again = api.post_each([{"a": metric(5, "MB"), "b": 1.0}] * 2, first=2)

    (warning,) = answer["warnings"]
    assert warning.startswith("a metric: the unit is 'B', but it was 's', so this starts a new")
    assert (answer["results"], answer["failures"], again["warnings"]) == (2, 0, [])
    assert {s["unit"]: s["points"] for s in api.list("series/?q=metric")} == {"s": 1, "B": 2}


def test_a_host_with_a_new_name_every_run_makes_one_history(api):
    for number, value in enumerate(noisy(1, each=5), 1):
        api.post_run(run(number, value, system={"hostname": f"runner-{number}"}))
    assert len(api.history()) == 5


def test_other_hardware_in_one_environment_is_pointed_out(api):
    api.post_run(run(1, 1.0, system={"cpu": {"model": "Old"}}))
    (warning,) = api.post_run(run(2, 1.0, system={"cpu": {"model": "New"}}))["warnings"]
    assert "Old" in warning and "New" in warning


def test_a_retry_is_stored_once_and_a_new_measurement_is_a_new_run(api):
    first, retry, again = (api.request("POST", "runs/", run(1, value)) for value in (1, 1, 1.01))
    assert [each.status_code for each in (first, retry, again)] == [201, 200, 201]
    assert first.json()["id"] == retry.json()["id"] != again.json()["id"]
    assert len(api.history()) == 2


def test_an_undated_run_is_no_retry_unless_it_has_a_key(api):
    def post(value, **headers):
        document = {"entries": [{"name": "a", "wall_time": value}]}
        return api.request("POST", "runs/", document, headers).status_code

    assert [post(1), post(1)] == [201, 201]
    key = {"Idempotency-Key": "job-7"}
    assert [post(1, **key), post(1, **key), post(2, **key)] == [201, 200, 409]
    assert Run.objects.count() == 3


def test_importing_a_file_that_has_grown_adds_only_its_new_runs(api):
    api.post_history([1, 2], query="import=true")
    answer = api.post_history([1, 2, 3], query="import=true")
    assert [point["run"] for point in api.history()] == [each["id"] for each in answer["runs"]]


def test_four_posters_at_once_share_one_revision_and_one_series_a_name(
    transactional_db, project, make_token
):
    token = make_token(project, "upload")

    def post(poster):
        try:
            own = Api("demo", token)
            documents = [run(n, {f"new-{n}": poster, "shared": poster}) for n in range(1, 7)]
            return [own.request("POST", "runs/", each).status_code for each in documents]
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(post, range(1, 5))) == [[201] * 6] * 4
    assert (Run.objects.count(), Revision.objects.count(), Series.objects.count()) == (24, 6, 7)


@pytest.mark.parametrize("spelling", ["NaN", '"NaN"', "Infinity", '"-Infinity"', "-1", "1e999"])
def test_one_unusable_value_fails_alone(api, spelling):
    body = json.dumps(run(1, {"bad": "HERE", "good": 1.0}, system={"load": "HERE"}))
    answer = api.post_run(body.replace('"HERE"', spelling))

    assert (answer["results"], answer["failures"]) == (1, 1)
    series = api.series()
    assert series["name"] == "good"
    assert api.request("GET", f"series/{series['id']}/chart.png").content.startswith(b"\x89PNG")
    json.loads(api.request("GET", f"runs/{answer['id']}/").content, parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("fault", "field"),
    [({"wall_time": "fast"}, "entries[5].wall_time"), ({"name": None}, "entries[5].name")],
)
def test_a_malformed_entry_is_named_and_nothing_is_stored(api, fault, field):
    document = run(1, {f"case-{number}": 1.0 for number in range(10)})
    document["entries"][5] |= fault
    response = api.request("POST", "runs/", document)
    assert (response.status_code, response.json()["field"]) == (400, field)
    assert nothing_is_stored()


@pytest.mark.parametrize(
    ("query", "body", "status", "cause"),
    [
        ("", '{"entries": [', 400, "JSON"),
        ("", "", 400, "empty"),
        ("", '{"entries": 5}', 400, "entries"),
        ("", '{"entries": [{"name": "a\\u0000"}]}', 400, "NUL"),
        ("", "[" * 100_000, 400, "nested"),
        ("commit=a&commit_time=yesterday", '{"entries": []}', 400, "commit_time"),
        ("commit=a&parents=a", '{"entries": []}', 400, "own ancestor"),
        ("parents=a", '{"entries": []}', 400, "commit"),
        ("suite=" + "s" * 201, '{"entries": []}', 400, "suite"),
        ("suite=%00", '{"entries": []}', 400, "NUL"),
        ("better=faster", '{"entries": []}', 400, "better"),
        ("", gzip.compress(b" " * 2**20, mtime=0) * 129, 413, "limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_gets_its_cause_as_json(api, query, body, status, cause):
    response = api.request("POST", f"runs/?{query}", body)
    assert response.status_code == status
    assert cause in response.json()["detail"]
    assert nothing_is_stored()


def test_too_many_series_are_refused_whole(api, settings):
    settings.PERFDB_SERIES_LIMIT = 2
    response = api.request("POST", "runs/", run(1, dict.fromkeys("abc", 1)))
    assert response.status_code == 400 and "limit of 2 series" in response.json()["detail"]
    assert nothing_is_stored()


def test_the_query_wins_over_the_file_and_a_misspelt_parameter_is_pointed_out(api):
    query = "suite=s&environment=h100&commit=abc&parents=p,q&commit_time=2025-06-01T10:00:00+05:30"
    answer = api.post_run(run(1, 1.0), f"{query}&brnch=x")
    stored = api.get(f"runs/{answer['id']}/document/")
    assert (stored["suite"], stored["environment"]) == ("s", "h100")
    assert stored["commit"] == {"id": "abc", "parents": ["p", "q"], "time": "2025-06-01T04:30:00Z"}
    assert "brnch" in answer["warnings"][0]


def test_runs_with_no_branch_join_the_default_branch_whatever_it_is_called(api):
    kinds = [
        api.post_run(run(number, 1.0, **fields))["kind"]
        for number, fields in enumerate(
            [{"branch": None}, {"branch": "master"}, {"branch": None}, {"branch": "topic"}], 1
        )
    ]
    assert kinds == ["history", "history", "history", "candidate"]
    assert api.series()["branch"] == "master" and len(api.history()) == 3


def test_the_number_of_queries_does_not_grow_with_the_upload(api):
    def queries(first, runs, entries):
        names = {f"case-{first}-{n}": 1.0 for n in range(entries)}
        with CaptureQueriesContext(connection) as captured:
            api.send("runs/", [run(first + n, names) for n in range(runs)])
        return len(captured)

    queries(1, 1, 1)
    assert queries(2, 2, 2) == queries(4, 20, 50)


def test_a_release_branch_never_becomes_the_default(api):
    api.send("", {"tracked_branches": ["main", "release-*"]}, "PATCH")
    for number, branch in enumerate([None, "release-1", None], 1):
        api.post_run(run(number, 1.0, branch=branch))
    assert {s["branch"]: s["points"] for s in api.list("series/")} == {"main": 2, "release-1": 1}
