"""What each kind of panel shows, read from its download."""

import re
from datetime import timedelta
from xml.etree import ElementTree

import pytest
from django.utils import timezone
from pytest import approx

from perfdb.dashboards import histories
from tests.support.runs import commit, metric, noisy, run
from tests.support.sweeps import chart_rows, sweep


def values(client, query, label=None):
    return [row["value"] for row in chart_rows(client, query) if label in (None, row["label"])]


def on_days(*measured):
    """A run a day, from 2025-01-01."""
    return [
        run(n, value, commit=commit(n) | {"time": f"2025-01-{n:02}T12:00:00Z"})
        for n, value in enumerate(measured, 1)
    ]


def test_a_history_is_dated_by_commit_and_cut_to_the_range(api, admin):
    api.post_run(on_days(1.0, 2.0, 3.0, 4.0))
    rows = chart_rows(admin, "since=2025-01-02&until=2025-01-03")
    assert [(row["commit"], row["time"], row["value"]) for row in rows] == [
        ("c2", "2025-01-02T12:00:00Z", 2.0),
        ("c3", "2025-01-03T12:00:00Z", 3.0),
    ]
    assert "no results in this time range" in admin.get("/p/demo/chart/?days=7").text
    lately = (timezone.now() - timedelta(days=6)).isoformat()
    api.post_run(run(5, 5.0, commit=commit(5) | {"time": lately}))
    assert values(admin, "days=7") == [5.0]


@pytest.mark.parametrize("baseline", ["2025-01-02", "2 Jan 2025", "c2", "v1", "tag:v1"])
def test_a_history_is_relative_to_a_date_commit_or_tag_outside_the_range(api, admin, baseline):
    documents = on_days(1.0, 2.0, 3.0, 4.0)
    documents[1]["commit"]["tags"] = ["v1"]
    api.post_run(documents)
    assert values(admin, f"since=2025-01-03&baseline={baseline}") == [1.5, 2.0]
    assert values(admin, "since=2025-01-02&relative=on") == [1.0, 1.5, 2.0]


def test_a_new_benchmark_joins_the_mean_without_moving_it(api, admin):
    api.post_history([{"a": 1, "b": 4}, {"a": 4, "b": 4}, {"a": 4, "b": 4, "c": 256}])
    assert values(admin, "geomean=on&relative=on") == approx([1, 2, 2])
    assert values(admin, "geomean=on")[-1] == approx(16)


def test_a_mean_joins_suites_but_not_environments(api, admin):
    api.post_history([1, 4], suite="one")
    api.post_history([1, 1], suite="two")
    api.post_history([1, 9], suite="one", environment="gpu")
    assert values(admin, "geomean=on", "default") == approx([1, 2])
    assert values(admin, "geomean=on", "gpu") == approx([1, 9])
    assert values(admin, "environment=gpu") == [1, 9]


def test_in_a_mean_of_both_directions_up_is_worse(api, admin):
    api.post_history([{"time": t, "rate": metric(1 / t, "1/s", better="higher")} for t in (1, 2)])
    assert values(admin, "geomean=on") == approx([1, 2])
    assert {row["unit"] for row in chart_rows(admin, "kind=history")} == {"ratio"}


def test_excluded_runs_candidates_and_archived_series_are_left_out(api, admin):
    runs = api.post_history([{"a": value, "b": 7} for value in (1, 2, 3)])["runs"]
    api.post_run(run(9, {"a": 9}, branch="work", base="c3"))
    api.send("exclusions/", {"run_ids": [runs[1]["id"]]})
    api.send(f"series/{api.series('b')['id']}/", {"archived": True}, "PATCH")
    assert values(admin, "kind=history") == [1, 3]


def test_scaling_has_a_line_for_each_other_param_and_the_baseline(api, admin):
    api.post_run([run(n, {}, entries=sweep(n)) for n in (1, 2, 3)])
    rows = chart_rows(admin, "kind=scaling&baseline=c2")
    lines = {}
    for row in rows:
        lines.setdefault((row["label"], row["baseline"]), []).append(1e6 * row["value"] / row["x"])
    factors = {("f32", False): 3, ("f64", False): 6, ("f32", True): 2, ("f64", True): 4}
    assert lines == {key: approx([factor] * 3) for key, factor in factors.items()}
    assert [(row["x_param"], row["x"]) for row in rows[:3]] == [
        ("size", n) for n in (64, 256, 1024)
    ]
    # On a log axis, 256 is halfway from 64 to 1024.
    assert 'x="50.0%" y="100%" dy="17">256<' in admin.get("/p/demo/chart/?kind=scaling").text
    assert values(admin, "kind=scaling&metric=memory&param=dtype=f32") == [64, 256, 1024]


def test_a_heat_map_marks_the_cells_that_changed(api, admin):
    factors = enumerate(noisy(1, 1.5), 1)
    api.post_run([run(n, {}, entries=sweep(factor, slow=256)) for n, factor in factors])
    cells = chart_rows(admin, "kind=grid&heat_map=on")
    worse = [(cell["x"], cell["y"]) for cell in cells if cell["verdict"] == "worse"]
    assert (len(cells), worse) == (6, [("256", "f32"), ("256", "f64")])
    assert max(cell["change"] for cell in cells) == approx(0.5, abs=0.02)
    later = chart_rows(admin, "kind=grid&heat_map=on&baseline=c30")
    assert {cell["verdict"] for cell in later} == {"neutral"}


def test_a_grid_has_a_chart_for_each_benchmark_and_does_not_call_noise_a_change(api, admin):
    api.post_run([run(n, {}, entries=sweep(n, ("add", "mul"))) for n in (1, 2)])
    assert [row["label"] for row in chart_rows(admin, "kind=grid")] == ["add", "add", "mul", "mul"]
    text = admin.get("/p/demo/chart/?kind=grid").text
    assert text.count('"delta neutral">+100.0%') == 2
    assert len({row["label"] for row in chart_rows(admin, "kind=grid&q=add")}) == 6


def test_a_long_history_is_sampled_but_keeps_its_ends(api, admin, monkeypatch):
    monkeypatch.setattr(histories, "MAX_RUNS", 20)
    api.post_history(range(1, 81))
    assert values(admin, "kind=history") == [*range(1, 61, 4), *range(61, 81)]
    assert "Evenly spaced runs" in admin.get("/p/demo/chart/").text


def test_notes_and_tags_are_drawn_on_a_history(api, admin):
    documents = on_days(1.0, 1.0, 1.0)
    documents[0]["commit"]["tags"] = ["v1"]
    api.post_run(documents)
    api.send("annotations/", {"text": "<b>driver", "commit": "c2"})
    api.send("annotations/", {"text": "elsewhere", "commit": "c2", "suite": "suite"})
    text = admin.get("/p/demo/chart/").text
    assert re.findall(r'class="flag (\w+)"><title>(.*?)<', text)[:2] == [
        ("tag", "v1"),
        ("note", "&lt;b&gt;driver"),
    ]


@pytest.mark.parametrize("numbers", [[0.0], [0.0, 5.0], [-1e99, 1e99], [1e-99, 1e99]])
def test_awkward_values_are_drawn_without_nan(api, admin, numbers):
    api.post_run(
        [
            run(
                n,
                {},
                entries=[
                    {"name": "f", "params": {"n": size, "m": size}, **metric(value)}
                    for size in (0, 8)
                ],
            )
            for n, value in enumerate(numbers, 1)
        ]
    )
    queries = ("scale=log", "relative=on", "geomean=on", "kind=scaling&scale=log&baseline=c1")
    for query in (*queries, "kind=grid", "kind=grid&heat_map=on"):
        for kind in ("", "points", "csv"):
            response = admin.get(f"/p/demo/chart/?{query}&format={kind}")
            assert response.status_code == 200
            assert not re.search(r"\b(nan|inf)\b", response.getvalue().decode(), re.I), query


@pytest.mark.parametrize(
    "query", ["kind=history", "kind=scaling", "kind=grid", "kind=grid&heat_map=on", "q=none"]
)
def test_users_text_stays_text_in_pages_and_images(api, admin, query):
    text = "=<i>$\\bad{$\x01"
    entries = [
        {"name": text + name, "params": {"n": n, text: text + str(n)}, "wall_time": n}
        for name in "ab"
        for n in (1, 2)
    ]
    api.post_run(run(1, {}, entries=entries))
    address = f"/p/demo/chart/?{query}&title=<i>$\\bad{{$"
    assert "<i>" not in admin.get(address).text
    ElementTree.fromstring(admin.get(f"{address}&format=svg").content)
    assert not re.search(r'(^|,)"?=', admin.get(f"{address}&format=csv").getvalue().decode(), re.M)


def test_labels_leave_out_the_path_that_all_names_share(api, admin):
    api.post_run(run(1, {"tests/io.py::read": 1, "tests/io.py::read_all[1.5]": 1}))
    assert [row["label"] for row in chart_rows(admin, "kind=grid")] == ["read", "read_all[1.5]"]


@pytest.mark.parametrize("first", ["0001-01-01T00:00Z", "2019-12-31T00:00Z", "2025-01-01T01:58Z"])
def test_any_span_of_time_has_a_few_dates_on_its_axis(api, admin, first):
    api.post_run([run(1, 1.0, commit=commit(1) | {"time": first}), run(2, 1.0)])
    assert 1 <= admin.get("/p/demo/chart/").text.count('<text class="x') <= 6


def test_a_note_from_before_a_panels_series_cannot_be_hovered(api, admin):
    api.post_history([{"old": 1.0}] * 5 + [{"old": 1.0, "new": 1.0}] * 3)
    for commit_id in ("c2", "c7"):
        api.send("annotations/", {"text": f"at {commit_id}", "commit": commit_id})
    points = admin.get("/p/demo/chart/?name=new&format=points").json()
    assert [point["lines"][1] for point in points if not point["url"]] == ["at c7"]
