import hashlib
import random

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from perfdb.measure.codec import to_document
from perfdb.results.ingest import Upload, ingest
from perfdb.results.models import Result, Series, Track
from tests.support.runs import analyze, commit, noisy, run
from tests.support.side_by_side import measured, post_in_turns

NAMES = ("parse_json", "parse_yaml", "load")


def token(*seed, length=8):
    return hashlib.sha1(repr(seed).encode()).hexdigest()[:length]


def temporary(*seed):
    letters = random.Random(repr(seed)).choices("abcdefghijklmnopqrstuvwxyz0123456789_", k=8)
    return f"/tmp/tmp{''.join(letters)}"


def document(number, cases, value=1.0, **fields):
    entries = [{"name": name, "params": params, "wall_time": value} for name, params in cases]
    return run(number, {}, **fields) | {"entries": entries}


def with_path(number):
    return [(name, {"path": temporary(number, name), "n": 8}) for name in NAMES]


def warnings(api, number, cases, **fields):
    answer = api.send("runs/", document(number, cases, **fields))
    return [each for each in answer.get("warnings", []) if "can never alert" in each]


def take_out(api):
    for each in api.list("churn/"):
        api.send("key-rules/", {name: each[name] for name in ("suite", "param", "part")})


CHURNING = {
    "path": (3, "the param 'path'", with_path),
    "pid": (3, "the param 'pid'", lambda n: [(x, {"pid": 4213 - 37 * n}) for x in NAMES]),
    "epoch": (3, "the param 'at'", lambda n: [("x", {"at": 1767225600 + 3600 * n})]),
    "counter": (5, "the param 'build'", lambda n: [(x, {"build": 200 + n}) for x in NAMES]),
    "time": (3, "the param 'at'", lambda n: [(x, {"at": f"2026-12-0{n}T10:00"}) for x in NAMES]),
    "two params": (3, "the param 'a'", lambda n: [("x", {"a": token(n), "b": temporary(n)})]),
    "part of a param": (
        3,
        "the part '/tmp/*' of the param 'file'",
        lambda n: [("read", {"file": f"/tmp/{token(n)}/{x}.json"}) for x in NAMES],
    ),
    "path in the name": (
        3,
        "the part '/tmp/*' of the name",
        lambda n: [(f"{x}[{temporary(n, x)}]", {}) for x in NAMES],
    ),
    "suffix": (3, "of the name", lambda n: [(f"{x}_{token(n, x)}", {}) for x in NAMES]),
    "address": (3, "of the name", lambda n: [(f"{x} <f at 0x7f{token(n)}>", {}) for x in NAMES]),
}


@pytest.mark.parametrize("kind", CHURNING)
def test_churn_is_named_and_the_suggested_rule_joins_the_history(api, kind):
    runs, words, cases = CHURNING[kind]
    told = [warnings(api, n, [*cases(n), ("steady", {})]) for n in range(1, runs + 1)]
    assert not any(told[:-1]) and any(words in each for each in told[-1])

    take_out(api)
    assert not warnings(api, runs + 1, [*cases(runs + 1), ("steady", {})])
    analyze()
    lengths = [len(api.get(f"series/{s['id']}/history/")["points"]) for s in api.list("series/")]
    assert lengths == [runs + 1] * (len(cases(1)) + 1)
    assert Track.objects.get().series_count == Series.objects.count() == len(lengths)
    assert api.list("churn/") == []


def test_churn_is_found_in_a_sharded_suite(api):
    told = [
        warnings(api, n, [(name, {"path": temporary(n, name)})])
        for n in (1, 2, 3)
        for name in NAMES
    ]
    assert list(map(bool, told)) == [False] * 6 + [True] * 3


def sample(number, count, of):
    return random.Random(number).sample(range(of), count)


STEADY = {
    "grows": lambda n: [("op", {"file": token(k)}) for k in range(n)],
    "renamed once": lambda n: [(f"{x}_{token(n > 3)}", {}) for x in NAMES],
    "shards in turn": lambda n: [(x, {"size": 2 ** (n % 8)}) for x in NAMES],
    "samples names": lambda n: [(f"case_{k}", {}) for k in sample(n, 5, 5000)],
    "samples one size": lambda n: [(x, {"n": sample(n, 1, 500)[0]}) for x in NAMES],
    "samples hashed files": lambda n: [("op", {"file": token(k)}) for k in sample(n, 4, 5000)],
}


@pytest.mark.parametrize("kind", STEADY)
def test_a_suite_whose_cases_differ_for_good_reasons_is_not_warned_of(api, kind):
    assert not any(warnings(api, n, STEADY[kind](n)) for n in range(1, 11))


def test_shards_and_environments_of_one_commit_are_not_warned_of(api):
    assert not any(warnings(api, 1, [("op", {"shard": k})]) for k in range(1, 8))
    assert not any(warnings(api, 1, [("op", {})], environment=f"py3.{k}") for k in range(7, 14))
    machines = enumerate(("h100", "a100", "v100", "rtx4090", "m2", "c7g.2xlarge"), 2)
    assert not any(warnings(api, n, [("op", {})], environment=name) for n, name in machines)


def test_an_upload_that_creates_no_series_is_not_examined(api):
    api.post_history(noisy(1.0, each=4))
    with CaptureQueriesContext(connection) as queries:
        api.send("runs/", run(5, 1.0))
    reads = [each["sql"] for each in queries if each["sql"].startswith("SELECT")]
    assert not [sql for sql in reads if "runvalues" in sql or "keyrule" in sql]


def test_the_overview_warns_until_the_suite_is_mended(api):
    for number in (1, 2, 3):
        warnings(api, number, with_path(number))
    page = api.request("GET", "/p/demo/").content.decode()
    assert "can never alert" in page and "param=path" in page
    api.post_history(noisy(1.0, each=10), first=4)
    assert b"can never alert" not in api.request("GET", "/p/demo/").content


def test_a_joined_history_alerts_and_judges_candidates(api):
    history = [document(n, with_path(n), v) for n, v in enumerate(noisy(1.0, 1.5), 1)]
    api.post_run(history, "import=true")
    earlier = api.post_run(document(50, with_path(50), 1.0, base="c20"))["id"]
    assert api.alerts() == []
    take_out(api)
    analyze()
    assert [(a["first_bad"], a["breadth"]) for a in api.alerts()] == [("c21", 3)]
    assert api.get(f"runs/{earlier}/comparison/")["verdict"] == "pass"
    later = api.post_run(document(51, with_path(51), 2.0, base="c20"))["id"]
    assert api.get(f"runs/{later}/comparison/")["verdict"] == "regression"
    rows = [measured("load", 1.5, params={"path": "/tmp/x", "n": "8"})]
    rows = post_in_turns(api, rows)["rows"]
    assert [row["params"] for row in rows] == [{"n": "8"}]

    stored = Result.objects.count()
    api.post_run(history, "import=true")
    assert Result.objects.count() == stored


def test_failures_and_extras_follow_their_series(api):
    first = document(1, with_path(1))
    first["entries"][0]["extras"] = {"rows": 7}
    first["entries"][1]["error"] = "broken"
    pk = api.post_run(first)["id"]
    api.send("key-rules/", {"suite": "suite", "param": "path"})
    entries = {each["name"]: each for each in api.get(f"runs/{pk}/document/")["entries"]}
    assert [each["params"] for each in entries.values()] == [{"n": "8"}] * 3
    assert entries["parse_json"]["extras"] == {"rows": 7} and entries["parse_json"]["wall_time"]


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"param": "n"}, "param"),
        ({"param": "absent"}, "param"),
        ({}, "param"),
        ({"part": "op"}, "part"),
        ({"suite": "absent", "param": "n"}, "suite"),
    ],
)
def test_a_wrong_rule_is_refused_and_changes_nothing(api, body, field):
    api.post_run(document(1, [("op", {"n": 1})], environment="first"))
    api.post_run(document(1, [("op", {"n": 1}), ("op", {"n": 2})]))
    before = api.list("series/")
    answer = api.request("POST", "key-rules/", {"suite": "suite"} | body)
    assert answer.status_code == 400 and f'"{field}"' in answer.content.decode()
    assert (api.list("series/"), api.list("key-rules/")) == (before, [])


def test_later_cases_that_only_the_param_tells_apart_are_not_pooled(api):
    api.post_run(document(1, [("op", {"n": 1})]))
    rule = api.send("key-rules/", {"suite": "suite", "param": "n"})
    api.post_run(document(2, [("op", {"n": 1}), ("op", {"n": 2})]))
    api.send(f"key-rules/{rule['id']}/", method="DELETE")
    api.post_run(document(3, [("op", {"n": 3})]))
    assert [each["params"].get("n") for each in api.list("series/")] == [None, "1", "2", "3"]


def test_an_upload_that_began_before_the_rule_follows_it(api, project):
    api.post_run(document(1, [("op", {"n": 1})]))
    api.send("key-rules/", {"suite": "suite", "param": "n"})
    ingest(project, Upload([to_document(document(2, [("op", {"n": 2})]))]))
    assert len(api.history()) == 2


def test_an_environment_for_each_runner_is_named_and_merged_by_a_pattern(api):
    def upload(number):
        return warnings(api, number, [("op", {})], environment=f"runner-{token(number)}")

    api.post_run(document(1, [("op", {})], environment="h100") | {"commit": commit(1)})
    told = [upload(number) for number in (1, 2, 3)]
    assert not any(told[:2]) and "the environment is new in every run" in told[2][0]
    (found,) = api.list("churn/")
    assert found["part"] == "runner-*"
    merge = api.send("environment-merges/", {"environment": "runner-*", "into": "runner-pool"})
    assert not upload(4) and api.list("churn/") == []
    analyze()
    series = {each["environment"]: each["id"] for each in api.list("series/")}
    assert set(series) == {"h100", "runner-pool"}
    assert len(api.get(f"series/{series['runner-pool']}/history/")["points"]) == 4

    api.send(f"environment-merges/{merge['id']}/", method="DELETE")
    assert len({each["environment"] for each in api.list("series/")}) == 5


def test_runners_with_ordinary_names_are_noticed_by_their_number(api):
    names = ("fv-az77-12", "fv-az41-903", "fv-az512-7", "fv-az9-330", "fv-az63-85")
    told = [warnings(api, n, [("op", {})], environment=name) for n, name in enumerate(names, 1)]
    assert list(map(bool, told)) == [False] * 4 + [True]
    assert api.list("churn/")[0]["part"] == "fv-*"
