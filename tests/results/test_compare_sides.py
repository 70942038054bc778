"""What the sides of a comparison may be, and pairing across a param."""

import json
from urllib.parse import urlencode

import pytest

from tests.support.runs import noisy, run


def compare(api, before, after, **more):
    query = urlencode({"before": before, "after": after, **more})
    return api.request("GET", f"compare/?{query}").json()


def values(comparison):
    return sorted((round(row["before"], 1), round(row["after"], 1)) for row in comparison["rows"])


def cases(number, rows, **fields):
    """Each row is a wall time, or an entry's fields, and its params."""
    entries = [
        {"name": "op", "params": params, **(v if isinstance(v, dict) else {"wall_time": v})}
        for v, params in rows
    ]
    return run(number, {}, **fields) | {"entries": entries}


@pytest.fixture
def daily(api):
    """The value is the day of January 2025, and the commit's hash starts with it."""
    documents = [run(day, float(day), environment="x86") for day in range(1, 7)]
    for day, document in enumerate(documents, 1):
        document["commit"] = {"id": f"0{day}ab".ljust(40, "f"), "time": f"2025-01-0{day}T12:00:00Z"}
    documents[1]["commit"]["tags"] = ["v1.0"]
    return [each["id"] for each in api.post_run(documents)["runs"]]


def test_a_side_is_a_branch_tag_date_commit_run_or_environment(api, daily):
    api.post_run(run(9, 9.0, environment="x86", branch="topic"))
    days = {"main": 6, "origin/main": 6, "topic": 9, "x86": 6, "X86": 6, "v1.0": 2, "1.0": 2}
    days |= {"2025-01-03": 3, "4 Jan 2025": 4, "2025-01-03T11:00:00Z": 2, "05AB": 5}
    days |= {str(daily[2]): 3, f"#{daily[3]}": 4, "tag:v1.0": 2}
    found = {side: values(compare(api, "01ab", side)) for side in days}
    assert found == {side: [(1, day)] for side, day in days.items()}
    assert "no run is as old as" in compare(api, "2024-12-31", "main")["detail"]


def test_a_word_with_two_meanings_names_both(api, daily):
    api.send("tags/", {"name": "x86", "commit": "03abff"})
    refused = compare(api, "main", "x86")
    assert refused["field"] == "after" and "tag:x86 or environment:x86" in refused["detail"]
    assert values(compare(api, "main", "tag:x86")) == [(6, 3)]
    offered = [each["name"] for each in api.list("compare/sides/?q=x8")]
    assert offered == ["tag:x86", "environment:x86"]

    api.post_run(run(7, 7.0, environment="x86", commit={"id": "06abee".ljust(40, "0")}))
    assert "commit:06abee0000 or commit:06abffffff" in compare(api, "06ab", "main")["detail"]


def test_a_build_number_stays_a_commit_where_a_run_has_that_number(api, daily):
    api.post_run(run(7, 7.0, environment="x86", commit={"id": str(daily[2])}))
    comparison = compare(api, "v1.0", daily[2])
    assert values(comparison) == [(2, 7)] and f"run:{daily[2]}" in comparison["notes"][0]


def test_a_tag_between_two_runs_stands_for_the_earlier(api, daily):
    api.send("tags/", {"name": "v2.0", "commit": "e" * 40, "time": "2025-01-04T20:00:00Z"})
    comparison = compare(api, "v1.0", "v2.0")
    assert values(comparison) == [(2, 4)] and "not measured" in comparison["notes"][0]


@pytest.mark.parametrize("layout", ["two environments", "one run", "runs in turns", "no cpu param"])
def test_the_cpu_pairs_with_the_gpu(api, layout):
    documents = []
    for number, scale in enumerate(noisy(1.0, each=12, noise=0.0003), 1):
        named = {} if layout == "no cpu param" else {"device": "cpu"}
        cpu = [(scale * 10 * n, {"n": n, **named}) for n in (1, 2)]
        gpu = [(scale * n, {"n": n, "device": "cuda"}) for n in (1, 2)]
        apart = layout in ("two environments", "no cpu param")
        parts = [cpu + gpu] if layout == "one run" else [cpu, gpu]
        for rows, name in zip(parts, ("x86", "h100"), strict=False):
            documents.append(cases(number, rows, environment=name if apart else "box"))
    api.post_run(documents)
    for before, after in [
        ("device=cpu", "device=cuda"),
        ("cpu", "cuda"),
        ("c5 device=cpu", "cuda"),
    ]:
        comparison = compare(api, before, after)
        assert values(comparison) == [(10, 1), (20, 2)]
        assert {row["verdict"] for row in comparison["rows"]} == {"better"}
        assert comparison["missing"] == comparison["new"] == []
    row = comparison["rows"][0]
    assert api.get(f"series/{row['series']}/")["params"]["device"] == "cuda"
    assert row["paired_with"]["params"] == {"device": "cpu"}
    assert compare(api, "cuda", "cpu")["counts"]["worse"] == 2
    page = api.client.get(f"/p/demo/series/{row['series']}/").text
    assert f'overlay={row["paired_with"]["series"]}"' in page
    if apart:
        assert values(compare(api, "x86", "h100")) == [(10, 1), (20, 2)]
        assert compare(api, "x86", "h100", across="none")["rows"] == []


def test_any_other_param_pairs_when_it_is_named(api):
    api.post_run(cases(1, [(8, {"threads": 1}), (3, {"threads": 4})], environment="small"))
    api.post_run(cases(1, [(1, {"threads": 64})], environment="large"))
    assert values(compare(api, "small threads=1", "threads=4")) == [(8, 3)]
    assert values(compare(api, "small threads=4", "large")) == [(3, 1)]
    undecided = compare(api, "small", "large", across="threads")
    assert undecided["rows"] == [] and "threads=4" in undecided["notes"][-1]
    assert "no run matches 'threads=2'" in compare(api, "small", "threads=2")["detail"]


def test_a_device_that_replaces_another_between_commits_is_not_paired(api):
    api.post_run(cases(1, [(8, {"device": "cpu"}), (1, {"device": "cuda"})]))
    api.post_run(cases(2, [(8, {"device": "cpu"}), (2, {"device": "mps"})]))
    comparison = compare(api, "c1", "c2")
    assert values(comparison) == [(8, 8)] and len(comparison["missing"]) == 1
    assert values(compare(api, "c1 device=cpu", "c2 device=cpu")) == [(8, 8)]


def test_a_case_that_fails_on_the_gpu_is_failed_and_not_missing(api):
    api.post_run(cases(1, [(n, {"device": "cpu", "n": n}) for n in (1, 2)], environment="x86"))
    gpu = [(0.5, {"device": "cuda", "n": 1}), ({"error": "no memory"}, {"device": "cuda", "n": 2})]
    api.post_run(cases(1, gpu, environment="h100"))
    comparison = compare(api, "x86", "h100")
    assert [each["error"] for each in comparison["failed"]] == ["no memory"]
    assert values(comparison) == [(1, 0.5)] and comparison["missing"] == []


def test_failures_ties_and_unpaired_cases_are_in_the_order_of_their_numbers(api):
    def each_size(kind, value):
        return [(value, {"kind": kind, "size": size}) for size in (1024, 16, 256)]

    api.post_run(cases(1, each_size("tie", 1.0) + each_size("gone", 1.0)))
    now = each_size("tie", 1.0) + each_size("new", 1.0) + each_size("bad", {"error": "no"})
    pk = api.post_run(cases(2, now))["id"]
    found = compare(api, "c1", "c2")
    lists = [found[name] for name in ("rows", "failed", "missing", "new")]
    page = api.request("GET", f"/p/demo/runs/{pk}/?format=json&table=failures")
    for listed in (*lists, json.loads(page.getvalue())):
        assert [each["params"]["size"] for each in listed] == ["16", "256", "1024"]
