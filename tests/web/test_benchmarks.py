"""The list of benchmarks, and one benchmark's page."""

import json
import re
from html import unescape

import pytest

from tests.support.runs import noisy, run
from tests.support.sweeps import sweep


def rows(client, query=""):
    return client.get(f"/p/demo/benchmarks/?{query}").context["rows"]


def test_a_benchmark_is_one_row_with_the_params_that_vary(api, admin):
    api.post_run(run(1, {}, entries=sweep(names=("mul", "add"))))
    api.post_run(run(1, {}, entries=sweep(), environment="gpu"))
    add, mul = rows(admin)
    assert [(row["name"], row["count"]) for row in (add, mul)] == [("add", 24), ("mul", 12)]
    assert mul["varying"] == [("dtype", ["f32", "f64"], 0), ("size", ["64", "256", "1024"], 0)]
    assert mul["metrics"] == ["wall_time", "memory"]
    label, cells = mul["cases"][1]
    assert (label, [text for _, text in cells]) == ("dtype=f32 size=256", ["256 µs", "256 B"])
    assert "dense" not in admin.get("/p/demo/benchmarks/").text
    assert len(json.loads(admin.get("/p/demo/benchmarks/?format=json").getvalue())) == 36


def test_a_filter_narrows_a_row_to_whole_params(api, admin):
    entries = [{"name": "f", "params": {"n": n, "to": "int8"}, "wall_time": 1} for n in range(60)]
    api.post_run(run(1, {}, entries=entries))
    api.post_run(run(1, {"g": 1}, environment="gpu"))
    (row,) = rows(admin, "param=n%3D5&param=n%3D7&param=to%3Dint8")
    assert [label for label, _ in row["cases"]] == ["n=5", "n=7"]
    for query in ("environment=gpu", "q=GPU"):
        assert [row["name"] for row in rows(admin, query)] == ["g"]


def test_pages_count_benchmarks_however_many_series_each_has(api, admin):
    entries = [{"name": "a", "params": {"n": n}, "wall_time": 1} for n in range(1_100)]
    entries += [{"name": f"b{n}", "wall_time": 1} for n in range(60)]
    api.send("runs/", run(1, {}, entries=entries))
    first, second = ([row["name"] for row in rows(admin, f"page={n}")] for n in (1, 2))
    assert (len(first), first + second) == (50, ["a", *(f"b{n}" for n in range(60))])


@pytest.mark.parametrize(
    ("state", "listed"), [("acknowledged", 1), ("accepted", 0), ("false_alarm", 0), ("fixed", 0)]
)
def test_regressed_lists_only_series_whose_alerts_are_unresolved(
    api, admin, regression, state, listed
):
    api.send(f"alerts/{regression['id']}/", {"state": state}, "PATCH")
    assert len(rows(admin, "show=regressed")) == listed


def test_how_an_op_scales_is_two_clicks_from_the_overview(api, admin):
    api.post_run(
        [run(n, {}, entries=sweep(factor)) for n, factor in enumerate(noisy(1, each=3), 1)]
    )

    def click(page, label):
        return admin.get(
            unescape(re.search(rf'href="([^"]+)"[^>]*>(<bdi>)?{label}<', page.text)[1])
        )

    page = click(click(admin.get("/p/demo/"), "Benchmarks"), "add")
    assert re.findall(r'class="card panel (\w+)', page.text) == ["scaling", "history"]
    assert "add by size" in page.text
    assert "memory · lower is better" in click(page, "memory").text
    assert len(click(page, "f64").context["page"]) == 3
    assert admin.get("/p/demo/benchmark/?suite=suite&name=none").status_code == 400
    assert admin.get("/p/demo/benchmark/")["Location"] == "/p/demo/benchmarks/"
