import csv
import io
from datetime import timedelta

import pytest
from django.db import connection

from perfdb.results import results_table
from perfdb.results.models import Result
from perfdb.results.paging import by_key
from tests.support.runs import START, commit, metric, noisy, run


def table(api, query=""):
    response = api.request("GET", f"results.csv?{query}")
    assert response.streaming and response["Content-Type"].startswith("text/csv")
    return list(csv.DictReader(io.StringIO(response.getvalue().decode(), newline="")))


def cases(*params, name="f"):
    return [{"name": name, "params": each, "wall_time": 0.5} for each in params]


def day(number):
    return commit(number) | {"time": (START + timedelta(days=number, hours=12)).isoformat()}


def test_a_row_is_a_result_with_a_column_for_each_param(api):
    stored = api.post_run(run(1, {}, entries=cases({"n": 8}, {"to": "é"}), environment="gpu"))
    shared = {
        "commit": "c1",
        "commit_time": "2025-01-01T01:00:00Z",
        "run": str(stored["id"]),
        "environment": "gpu",
        "suite": "suite",
        "name": "f",
        "metric": "wall_time",
        "unit": "s",
        "value": "0.5",
    }
    assert sorted(table(api), key=lambda row: row["params.to"]) == [
        shared | {"params.n": "8", "params.to": ""},
        shared | {"params.n": "", "params.to": "é"},
    ]
    assert table(api, "q=n=8&extra=true")[0].items() >= {"branch": "main"}.items()


def test_it_holds_what_the_histories_hold_however_it_is_cut_into_queries(api, monkeypatch):
    monkeypatch.setattr(results_table, "RESULTS_AT_ONCE", 7)
    for number in (3, 1, 2, 4):
        api.post_run(run(number, dict.fromkeys("abcde", number + 0.1)))
    api.post_run(run(9, {"a": 9.0}, branch="work"))
    api.send("exclusions/", {"run_ids": [api.history("b")[3]["run"]]})
    api.send(f"series/{api.series('b')['id']}/", {"archived": True}, "PATCH")
    found = sorted(table(api), key=lambda row: row["name"])
    expected = [(name, str(number + 0.1)) for name in "acde" for number in (1, 2, 3)]
    assert [(row["name"], row["value"]) for row in found] == expected
    assert {row["name"] for row in table(api, "archived=true")} == {"b"}
    assert table(api, "suite=other") == []


def test_text_stays_text_and_numbers_stay_numbers(api):
    params = {"a": -1, "b": "-O2", "c": "-2+f(1)", 'd,"': 'x,\n"y"'}
    api.post_run(run(1, {}, entries=cases(params, name="=cmd()")))
    (row,) = table(api)
    assert row["name"] == "'=cmd()"
    assert [row[f"params.{key}"] for key in params] == ["-1", "-O2", "'-2+f(1)", params['d,"']]


def test_each_type_that_a_column_has_is_near_the_top(api):
    entries = cases({"size": 1}, {"size": 2}, {"size": 0.5}, {"size": "auto"})
    api.post_run([run(number, {}, entries=entries) for number in range(1, 6)])
    sizes = [row["params.size"] for row in table(api)]
    assert {"0.5", "auto"} < set(sizes[:3])
    assert sorted(sizes) == sorted(["1", "2", "0.5", "auto"] * 5)


def test_results_runs_and_alerts_are_listed_by_the_date_of_their_commit(api, admin_client):
    values = noisy(1.0, 1.3)
    api.post_run([run(n, value, commit=day(n)) for n, value in enumerate(values, 1)])
    api.post_run(run(1, 1.0, suite="undated", commit=None, started_at="2025-01-22T23:59:59Z"))
    period = "since=2025-01-22&until=2025-01-23"
    assert [row["commit"] for row in table(api, period)] == ["c21", "", "c22"]
    assert [each["commit"] for each in api.list(f"runs/?{period}")] == ["", "c22", "c21"]
    assert len(api.list(f"runs/?{period}&by=measurement")) == 1
    assert len(admin_client.get(f"/p/demo/runs/?{period}").context["page"].rows) == 3

    (alert,) = api.list(f"alerts/?{period}")
    assert alert["commit_time"] == api.history("suite")[20]["commit_time"] == "2025-01-22T12:00:00Z"
    assert api.list("alerts/?since=2025-01-23") == api.list("alerts/?until=2025-01-21") == []
    assert api.list("alerts/?since=2025-01&until=22 Jan 2025") == api.alerts() != []
    assert not admin_client.get("/p/demo/alerts/?until=2025-01-21").context["inbox"]
    download = admin_client.get(f"/p/demo/alerts/?{period}&format=csv").getvalue().decode()
    assert next(csv.DictReader(io.StringIO(download)))["commit_time"].startswith("2025-01-22T12")


@pytest.mark.parametrize("path", ["results.csv", "runs/", "alerts/"])
def test_a_bad_period_is_refused_by_name(api, path):
    for query, field in {
        "since=soon": "since",
        "since=2026-02-01&until=2026-01-01": "until",
    }.items():
        answer = api.request("GET", f"{path}?{query}")
        assert (answer.status_code, answer.json()["field"]) == (400, field)


def test_runs_are_found_by_the_start_of_a_commit_unless_it_is_a_whole_id(api):
    api.post_run([run(1, 1.0, commit={"id": pk}) for pk in ("abc123f", "abc9", "12", "120")])
    for given, found in {
        "ABC": ["abc9", "abc123f"],
        "abc1": ["abc123f"],
        "12": ["12"],
        "%": [],
    }.items():
        assert [each["commit"] for each in api.list(f"runs/?commit={given}")] == found


def test_a_download_keeps_its_order_and_holds_no_cursor_between_batches(api):
    api.post_history([{"a": metric(value), "b": metric(-value)} for value in (2.0, 3.0, 1.0)])
    rows = by_key(Result.objects.order_by("-value"), 2)
    values = [next(rows).value]
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT count(*) FROM pg_cursors WHERE name <> ''")
            assert cursor.fetchone() == (0,)
    # An open cursor would still give this row.
    Result.objects.filter(value=-2.0).delete()
    assert values + [row.value for row in rows] == [3.0, 2.0, 1.0, -1.0, -3.0]
