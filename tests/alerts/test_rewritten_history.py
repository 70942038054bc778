"""After a force-push, an alert never blames a commit that the branch no longer holds."""

import random

import pytest

from perfdb.alerts.models import TrailEntry
from perfdb.notify.outbox import deliver
from tests.support.runs import analyze, commit, noisy, run


@pytest.fixture
def main(api):
    """c1 to c16, with a step at c13."""
    api.post_history(noisy(100, each=12) + noisy(130, each=4))
    assert [alert["first_bad"] for alert in api.alerts()] == ["c13"]
    return api


def push(api, name, parents, hour, value=100, query="", **fields):
    made = {"id": name, "parents": parents, "time": commit(hour)["time"]}
    return api.post_run(run(0, value, commit=made, **fields), query)


def held(api):
    series = api.list("series/?suite=suite")[0]["id"]
    return [point["commit"] for point in api.get(f"series/{series}/history/")["points"][11:]]


def test_an_alert_moves_to_the_rewritten_commit(main):
    (before,) = main.alerts()
    for n, value in enumerate(noisy(130, each=4), 13):
        push(main, f"n{n}", [f"n{n - 1}" if n > 13 else "c12"], n + 20, value)
        assert "c13" not in [alert["first_bad"] for alert in main.alerts()]
    (alert,) = main.alerts()
    assert (alert["id"], alert["last_good"], alert["first_bad"]) == (before["id"], "c12", "n13")
    assert held(main) == ["c12", "n13", "n14", "n15", "n16"]


def test_an_alert_is_withdrawn_until_the_branch_returns(main):
    push(main, "n13", ["c12"], 30)
    assert (main.alerts(), held(main)) == ([], ["c12", "n13"])
    assert TrailEntry.objects.get(kind="withdrawn").text == "main no longer holds c13"
    push(main, "c17", ["c16"], 31, 130)
    assert held(main) == ["c12", "c13", "c14", "c15", "c16", "c17"]
    assert [alert["first_bad"] for alert in main.alerts()] == ["c13"]


def test_a_merge_brings_removed_commits_back(main):
    push(main, "n13", ["c12"], 30)
    push(main, "merge", ["n13", "c16"], 31)
    assert held(main) == ["c12", "c13", "c14", "c15", "c16", "n13", "merge"]
    assert main.list("exclusions/") == []


def test_every_suite_of_the_branch_follows_and_late_runs_stay_out(main):
    push(main, "n13", ["c12"], 30, suite="other")
    analyze()
    assert (main.alerts(), held(main)) == ([], ["c12"])
    main.post_run(run(16, 131))
    main.post_run(run(17, 131))
    assert held(main) == ["c12"]


def test_a_rewrite_is_noticed_when_its_first_commit_arrives_last(main):
    push(main, "n14", ["n13"], 31)
    assert len(held(main)) == 6
    push(main, "n13", ["c12"], 30)
    assert held(main) == ["c12", "n13", "n14"]


def test_a_pull_request_is_still_compared_with_a_removed_base(main):
    push(main, "n13", ["c12"], 30)
    answer = push(main, "pr", ["c16"], 31, 130, branch="topic", base="c16")
    comparison = main.get(f"runs/{answer['id']}/comparison/")
    assert (comparison["verdict"], comparison["base"]["commit"]) == ("pass", "c16")
    assert main.get("compare/?before=c12&after=c16")["rows"][0]["after"] > 125
    (removed,) = comparison["base"]["runs"]
    assert main.get(f"runs/{removed}/comparison/")["base"]["commit"] == "c15"


@pytest.mark.parametrize(
    ("parents", "hour", "fields"),
    [
        pytest.param(["unmeasured"], 30, {}, id="a gap"),
        pytest.param([], 30, {}, id="no parents"),
        pytest.param(["c12", "c16"], 30, {}, id="a merge of the branch"),
        pytest.param(["c12", "unmeasured"], 30, {}, id="a merge of an unknown commit"),
        pytest.param(["c12"], 14, {}, id="a backfill of a side branch"),
        pytest.param(["c12"], 30, {"started_at": "2025-01-03T00:00:00Z"}, id="a late upload"),
        pytest.param(["c12"], 30, {"query": "import=1"}, id="an import"),
        pytest.param(["c12"], 30, {"branch": "topic"}, id="another branch"),
    ],
)
def test_no_run_is_removed_without_proof(main, parents, hour, fields):
    push(main, "x", parents, hour, 130, **fields)
    assert {"c13", "c14", "c15", "c16"} <= set(held(main))


@pytest.mark.parametrize(
    ("state", "fast_runs"), [("fixed", 0), ("fixed", 2), ("accepted", 2), ("open", 1)]
)
def test_a_slowdown_is_news_again_after_a_fix_or_at_another_place(
    subscribed, main, mail, state, fast_runs
):
    deliver()
    (first,) = main.alerts()
    main.send(f"alerts/{first['id']}/", {"state": state}, "PATCH")
    for n, value in enumerate([100] * fast_runs + noisy(130, each=4), 13):
        push(main, f"n{n}", [f"n{n - 1}" if n > 13 else "c12"], n + 20, value)
    deliver()
    culprit = f"n{13 + fast_runs}"
    assert [(a["first_bad"], a["state"]) for a in main.alerts()] == [(culprit, "open")]
    assert main.get(f"alerts/{first['id']}/")["first_bad"] == "c13"
    assert [f"at {culprit}" in each["Subject"] for each in mail.messages] == [False, True]


@pytest.mark.parametrize("unmeasured", [13, 14])
def test_removed_commits_go_though_some_of_them_were_never_measured(api, unmeasured):
    values = noisy(100, each=14) + noisy(130, each=4)
    api.post_run([run(n, value) for n, value in enumerate(values, 1) if n != unmeasured])
    assert [alert["first_bad"] for alert in api.alerts()] == ["c15"]
    push(api, "n13", ["c12"], 30)
    assert (api.alerts(), held(api)) == ([], ["c12", "n13"])


def test_another_repositorys_suite_on_a_branch_of_the_same_name_stays(main):
    push(main, "other2", ["other1"], 17, suite="other")
    push(main, "other4", ["other3"], 18, suite="other")
    push(main, "c17", ["c16"], 19, 130)
    main.send("rules/", {"pattern": "nothing", "relative_floor": 0.5})
    analyze()
    assert main.list("exclusions/") == []


@pytest.mark.parametrize("seed", range(3))
def test_uploads_in_any_order_and_with_gaps_are_no_rewrite(api, seed):
    for number in random.Random(seed).sample(range(1, 17), 12):
        api.post_run(run(number, 100))
        assert api.list("exclusions/") == []


def test_excluding_a_run_that_named_the_wrong_branch_undoes_its_rewrite(main):
    stray = push(main, "topic", ["c12"], 30)
    main.send("exclusions/", {"run_ids": [stray["id"]]})
    analyze()
    assert [alert["first_bad"] for alert in main.alerts()] == ["c13"]
    assert held(main) == ["c12", "c13", "c14", "c15", "c16"]
