from datetime import timedelta

import pytest

from tests.support.runs import START, metric, noisy, run


@pytest.fixture
def suite(api):
    lines = [noisy(1, 2, each=12), noisy(1, 1, each=12, noise=0.15), noisy(1, 1, each=12)]
    documents = []
    for number, (stepping, loud, quiet) in enumerate(zip(*lines, strict=True), 1):
        entries = {
            "cries wolf": stepping,
            "loud": {"wall_time": loud, "iters": 100},
            "flaky": {"error": "no"} if number % 8 == 4 else {"samples": [quiet] * 5},
            "broken": {"error": "always"},
            "memory": metric(5, "B"),
        }
        at = (START + timedelta(days=2 * number)).isoformat()
        documents.append(run(number, entries, started_at=at))
        for size in (256, 1024):
            grid = {"name": "grid", "params": {"n": size}, "wall_time": quiet * size}
            documents[-1]["entries"].append(grid)
    api.post_run(documents)


def health(api, query=""):
    return {row["name"]: row for row in api.list(f"health/?{query}")}


def test_the_costly_benchmarks_of_concern_come_first(api, suite):
    assert health(api)["cries wolf"]["regressions"] == 1
    (alert,) = api.list("alerts/?kind=regression")
    api.send(f"alerts/{alert['id']}/", {"state": "false_alarm"}, "PATCH")
    rows = health(api)
    assert [(name, row["notes"]) for name, row in rows.items()] == [
        ("loud", ["Too noisy"]),
        ("flaky", ["Fails often"]),
        ("cries wolf", ["False alarms"]),
        ("broken", ["Fails often"]),
        ("grid", []),
        ("memory", []),
    ]
    assert rows["loud"]["noise"] == pytest.approx(0.15, abs=0.06)
    assert rows["loud"]["seconds"] == pytest.approx(24 * 100, rel=0.1)
    assert rows["flaky"]["seconds"] == pytest.approx(21 * 5, rel=0.01)
    assert (rows["flaky"]["failures"], rows["flaky"]["runs"]) == (3, 24)
    assert rows["grid"]["seconds_per_run"] == pytest.approx(1280, rel=0.01)
    assert rows["memory"]["seconds"] is None


def test_it_is_sorted_narrowed_and_opened_to_params(api, suite):
    assert next(iter(health(api, "sort=seconds"))) == "grid"
    assert health(api, "days=30")["broken"]["failures"] == 15
    by_case = api.list("health/?by=case&name=grid&sort=name")
    assert [row["params"] for row in by_case] == [{"n": "256"}, {"n": "1024"}]
    api.send(f"series/{api.series('flaky')['id']}/", {"archived": True}, "PATCH")
    assert "flaky" not in health(api)
    assert api.request("GET", "health/?sort=size").json()["field"] == "sort"
