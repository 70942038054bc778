"""The base of a comparison follows ancestry, series by series."""

import re

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from perfdb.results import older_runs
from perfdb.results.gate import compare, noise_history
from perfdb.results.models import Run
from tests.support.runs import metric, noisy, run

ERROR = {"error": "crashed"}


def quiet(count=20, **levels):
    levels = levels or {"a": 100, "b": 10}
    columns = [noisy(level, each=count, seed=seed) for seed, level in enumerate(levels.values())]
    return [dict(zip(levels, values, strict=True)) for values in zip(*columns, strict=True)]


def store(api, values, first=1, **fields):
    """Like `post_history`, but the gate needs no analysis."""
    api.send("runs/", [run(n, each, **fields) for n, each in enumerate(values, first)])


@pytest.fixture
def main(api, project):
    """c1 to c20, with `a` at 100 and `b` at 10."""
    project.tracked_branches = ["main", "trunk", "release/*"]
    project.save()
    store(api, quiet())
    return api


@pytest.fixture
def judged(monkeypatch):
    """What the statistics were given, call by call."""
    calls, judge = [], compare.judge_suite
    monkeypatch.setattr(compare, "judge_suite", lambda suite: calls.append(suite) or judge(suite))
    return calls


def post(api, name, values, parents=("c20",), **fields):
    document = run(0, values, branch=name, commit={"id": name, "parents": list(parents)}) | fields
    return api.get(f"runs/{api.send('runs/', document)['id']}/comparison/")


def verdicts(comparison):
    return {row["name"]: row["verdict"] for row in comparison["rows"]}


def commits(group):
    names = dict(Run.objects.values_list("id", "commit"))
    return [names[pk] for pk in group.run_ids]


def numbered(first, last):
    return [f"c{n}" for n in range(first, last + 1)]


def test_a_series_that_the_base_lacks_is_judged_against_its_nearest_ancestor(main, judged):
    store(main, [{"a": 100}], first=21)
    comparison = post(main, "pr", {"a": 100, "b": 15, "c": 1}, ["c21"], base="c21")
    assert (comparison["verdict"], verdicts(comparison)) == (
        "regression",
        {"a": "same", "b": "worse"},
    )
    assert [each["name"] for each in comparison["new"]] == ["c"]
    (suite,) = judged
    assert np.isnan(suite.before.values[1]).all() and suite.before.series_ids[1, 0] == 0
    assert set(suite.history.series_ids[1, :20]) == {comparison["rows"][0]["series"]}
    # It was not in the base, so it is not missed either.
    assert post(main, "pr2", {"a": 100}, ["c21"], base="c21")["verdict"] == "pass"


def test_a_benchmark_that_few_runs_measure_is_found_beyond_the_recent_history(main, monkeypatch):
    monkeypatch.setattr(noise_history, "HISTORY_RUNS", 10)
    store(main, quiet(15, a=100), first=21)
    comparison = post(main, "pr", {"a": 100, "b": 15}, ["c35"], base="c35")
    assert (verdicts(comparison), comparison["new"]) == ({"a": "same", "b": "worse"}, [])


@pytest.mark.parametrize("branch", ["trunk", "release/1"])
def test_a_new_tracked_branch_inherits_the_runs_of_its_ancestors(main, branch, judged):
    store(main, quiet(5, a=300, b=10), first=21)
    first = post(main, "r1", {"a": 100, "b": 10}, branch=branch)
    assert (first["verdict"], first["base"]["commit"]) == ("pass", "c20")
    backport = post(main, "pr", {"a": 130, "b": 10}, ["r1"], base="r1")
    assert (backport["verdict"], backport["base"]["commit"]) == ("regression", "r1")
    assert commits(judged[-1].history) == [*numbered(1, 20), "r1"]


def test_inheritance_passes_several_forks_unmeasured_commits_and_merged_series(main, judged):
    store(main, [{"a": 100, "b2": 10}], first=21)
    ids = {each["name"]: each["id"] for each in main.list("series/")}
    main.send(f"series/{ids['b']}/merge/", {"into": ids["b2"]})
    post(main, "t1", {"a": 100}, ["c21"], branch="trunk", suite="other")
    post(main, "t2", {"a": 100, "b2": 10}, ["t1"], branch="trunk")
    post(main, "r1", {"a": 100, "b": 10}, ["t2"], branch="release/1")
    assert verdicts(post(main, "pr", {"a": 100, "b": 13}, ["r1"], base="r1"))["b"] == "worse"
    assert commits(judged[-1].history) == [*numbered(1, 21), "t2", "r1"]
    assert np.isfinite(judged[-1].history.values).all()


@pytest.mark.parametrize("told_by", ["the branch", "the backport", "a run before it was tracked"])
def test_a_branch_whose_first_commits_were_not_measured_inherits_too(main, judged, told_by):
    values, fields = {"a": 100, "b": 10}, {}
    if told_by == "the branch":
        post(main, "r1", values, ["bump"], branch="release/1", base_ancestors=["c15", "c14"])
    elif told_by == "the backport":
        post(main, "r1", values, ["bump"], branch="release/1")
        fields = {"base_ancestors": ["bump", "c15", "c14"]}
    else:
        post(main, "r1", values, ["bump"], branch="stable", base="c15", base_ancestors=["c14"])
        main.send("", {"tracked_branches": ["main", "stable"]}, "PATCH")
    backport = post(main, "pr", {"a": 130, "b": 10}, ["r1"], base="r1", **fields)
    assert backport["verdict"] == "regression"
    assert commits(judged[-1].history) == [*numbered(1, 15), "r1"]


def test_a_branch_with_no_known_ancestor_inherits_nothing(main):
    assert post(main, "r1", {"a": 100}, ["unknown"], branch="release/1")["base"] is None


def test_a_stacked_pull_request_answers_for_its_own_change(main, judged):
    store(main, quiet(3), first=21)
    post(main, "low", {"a": 150, "b": 10}, base="c20", pull_request="1")
    middle = post(main, "mid", {"a": 150, "b": 10}, ["unmeasured"], base="low")
    assert (middle["verdict"], middle["base"]["commit"]) == ("pass", "low")
    assert "pull request 1" in middle["base"]["description"]
    top = post(main, "top", {"a": 150, "b": 13}, ["mid"], base="mid")
    assert verdicts(top) == {"a": "same", "b": "worse"}
    assert commits(judged[-1].history) == numbered(1, 20)
    assert post(main, "bare", {"a": 150, "b": 10}, ["low"])["base"]["commit"] == "low"


def test_an_unmeasured_tip_of_the_lower_pull_request_is_pointed_out(main):
    post(main, "low", {"a": 150, "b": 10}, base="c20")
    fields = {"base": "low2", "base_ancestors": ["low", "c20"]}
    comparison = post(main, "top", {"a": 150, "b": 10}, ["low2"], **fields)
    assert (comparison["base"]["commit"], comparison["base"]["relation"]) == ("low", "ancestor")
    assert "low2 was not measured" in comparison["notes"][0]


def test_a_merged_pull_request_does_not_stand_in_for_a_newer_main(main):
    post(main, "old", {"a": 100, "b": 10}, ["c10"], base="c10")
    fields = {"base": "merge", "base_ancestors": ["old", "c20"]}
    assert post(main, "pr", {"a": 100, "b": 10}, ["merge"], **fields)["base"]["commit"] == "c20"


@pytest.mark.parametrize(
    "branch", ["gh-readonly-queue/main/pr-7-c20", "refs/merge-requests/7/train"]
)
def test_an_acceptance_holds_in_the_merge_queue(main, branch):
    (run_id,) = post(main, "pr", {"a": 130, "b": 10}, base="c20", pull_request="7")["head"]["runs"]
    main.send(f"runs/{run_id}/accept/", {"reason": "needed"})
    assert post(main, "q1", {"a": 130, "b": 10}, branch=branch)["verdict"] == "pass"
    assert post(main, "q2", {"a": 170, "b": 10}, branch=branch)["verdict"] == "regression"
    other = branch.replace("7", "8")
    assert post(main, "q3", {"a": 130, "b": 10}, branch=other)["verdict"] == "regression"

    behind = post(main, "q4", {"a": 130, "b": 10}, ["q1"], branch=other, base="c20")
    assert (behind["verdict"], behind["base"]["commit"]) == ("pass", "q1")
    slower = post(main, "q5", {"a": 130, "b": 13}, ["q1"], branch=other, base="c20")
    assert verdicts(slower) == {"a": "same", "b": "worse"}


def test_a_flaky_benchmark_is_blamed_only_if_every_one_of_several_runs_fails(api):
    store(api, [each | ({"b": ERROR} if n % 4 == 2 else {}) for n, each in enumerate(quiet())])
    for attempt, verdict in enumerate(["pass", "pass", "regression"], 1):
        started = f"2025-03-0{attempt}T00:00:00Z"
        comparison = post(api, "pr", {"a": 100, "b": ERROR}, base="c20", started_at=started)
        assert (comparison["verdict"], comparison["missing"]) == (verdict, [])
        assert comparison["failed"][0]["flaky"] == (verdict == "pass")


@pytest.mark.parametrize("at_base", [{"b": 10}, {}])
def test_a_benchmark_that_failed_once_long_ago_is_blamed(main, at_base):
    store(main, [{"a": 100, "b": ERROR}, *quiet(8), {"a": 100, **at_base}], first=21)
    (failed,) = post(main, "pr", {"a": 100, "b": ERROR}, ["c30"], base="c30")["failed"]
    assert (failed["newly"], failed["flaky"]) == (True, False)


def test_a_case_that_only_the_base_measured_is_named_as_skipped(main):
    skip = {"skipped": "no GPU"}
    comparison = post(main, "pr", {"a": 100, "b": skip, "never": skip}, base="c20")
    assert [(each["name"], each["reason"]) for each in comparison["skipped"]] == [("b", "no GPU")]
    assert comparison["verdict"] == "pass"
    assert 0 < comparison["detectable"] == comparison["rows"][0]["detectable"] < 0.1


def test_both_sides_are_in_one_environment_unless_two_are_named(main, judged):
    store(main, quiet(8, a=300, b=30), first=13, environment="arm")
    for query in ("before=environment:default&after=c20", "before=c19&after=environment:default"):
        assert main.get(f"compare/?{query}")["verdict"] == "pass"
        assert not judged[-1].across_environments
    named = main.get("compare/?before=environment:default&after=c20&environment=arm")
    assert named["rows"][0]["change"] == pytest.approx(2, abs=0.1)
    assert judged[-1].across_environments
    assert commits(judged[-1].after_history) == numbered(13, 20)
    refused = main.request("GET", "compare/?before=environment:arm&after=c5").json()
    assert "in environment 'arm'" in str(refused)


@pytest.mark.parametrize("fields", [{"base": "c20"}, {}])
def test_a_base_in_another_environment_is_pointed_out(main, fields):
    comparison = post(main, "pr", {"a": 100}, environment="laptop", **fields)
    assert comparison["verdict"] == "inconclusive"
    assert "--environment default" in comparison["reason"]


def test_rows_rank_and_acceptances_cover_by_ratio(api):
    def values(time, rate):
        return {"time": time, "rate": metric(rate, "ops/s", better="higher")}

    store(api, [values(*each.values()) for each in quiet(a=1, b=1000)])
    rows = post(api, "other", values(2, 20), base="c20")["rows"]
    assert [row["name"] for row in rows] == ["rate", "time"]
    (run_id,) = post(api, "p1", values(1, 300), base="c20", branch="pr")["head"]["runs"]
    api.send(f"runs/{run_id}/accept/", {"reason": "needed"})
    for rate, verdict in [(280, "pass"), (100, "regression"), (0, "regression")]:
        assert post(api, f"p{rate}", values(1, rate), base="c20", branch="pr")["verdict"] == verdict


@pytest.mark.parametrize(("before", "after"), [(8, 28), (28, 8)])
def test_two_commits_of_a_history_come_with_the_runs_around_both(
    main, judged, monkeypatch, before, after
):
    for name, runs in (("HISTORY_RUNS", 5), ("RUNS_BEFORE_AFTER", 4), ("LATER_RUNS", 2)):
        monkeypatch.setattr(noise_history, name, runs)
    monkeypatch.setattr(older_runs, "MIN_VALUES", 1)
    store(main, quiet(12), first=21, branch="trunk")
    main.get(f"compare/?before=c{before}&after=c{after}")
    (suite,) = judged
    found = commits(suite.history)
    assert found == numbered(4, 10) + numbered(24, 30)
    assert found[suite.base_end - 1] == f"c{before}" and suite.after_history is None


def test_a_side_on_another_branch_has_a_history_of_its_own(main, judged):
    post(main, "r1", {"a": 100, "b": 10}, ["c10"], branch="release/1")
    main.get("compare/?before=c20&after=r1")
    assert commits(judged[-1].history) == numbered(1, 20)
    assert commits(judged[-1].after_history) == [*numbered(1, 10), "r1"]


def test_the_report_says_how_many_series_the_base_lacks(main):
    store(main, [{"a": 100}], first=21)
    notes = post(main, "pr", {"a": 100, "b": 10}, ["c21"], base="c21")["notes"]
    assert "For 1 series the base has no value" in notes[0]
    assert "no value" not in str(post(main, "pr2", {"a": 100, "b": 10}, base="c20")["notes"])


@pytest.mark.parametrize(
    ("since", "named"), [([], ["b"]), ([{"a": 100, "b": {"skipped": "no GPU"}}], [])]
)
def test_a_skip_is_named_if_the_nearest_ancestor_with_that_case_measured_it(main, since, named):
    store(main, [*since, {"a": 100}], first=21)
    base = f"c{21 + len(since)}"
    comparison = post(main, "pr", {"a": 100, "b": {"skipped": "no GPU"}}, [base], base=base)
    assert [each["name"] for each in comparison["skipped"]] == named


def test_a_run_that_skips_everything_names_all_and_does_not_pass(main):
    comparison = post(main, "pr", {name: {"skipped": "no GPU"} for name in "ab"}, base="c20")
    assert (comparison["verdict"], len(comparison["skipped"])) == ("inconclusive", 2)


@pytest.mark.parametrize(
    ("parents", "fields", "newly"),
    [
        (["c22"], {"base": "c22"}, False),
        (["c23"], {"base": "c23", "base_ancestors": ["c22"]}, False),
        (["c22"], {}, False),
        ([], {"commit": None}, False),
        (["c20"], {"base": "c20"}, True),
    ],
)
def test_a_base_in_which_everything_failed_answers_for_that(main, parents, fields, newly):
    store(main, [{"a": ERROR, "b": ERROR}] * 2, first=21)
    comparison = post(main, "pr", {"a": 100, "b": ERROR}, parents, **fields)
    assert [each["newly"] for each in comparison["failed"]] == [newly]


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [({}, "regression"), ({"base": "c4"}, "regression"), ({"pull_request": 7}, "inconclusive")],
)
def test_a_check_of_the_only_measured_commit_is_judged_by_its_runs(api, fields, verdict):
    api.send("runs/", [run(5, each) for each in quiet()])
    posted = api.send("runs/", run(5, {"a": 150, "b": 10}, candidate=True, **fields))
    assert api.get(f"runs/{posted['id']}/comparison/")["verdict"] == verdict


def test_a_broken_push_does_not_excuse_the_next(main):
    for name, parent in [("p1", "c20"), ("p2", "p1")]:
        assert post(main, name, {"a": ERROR}, [parent], branch="pr")["verdict"] == "regression"


def test_a_queue_entry_with_no_parents_is_compared_with_the_commit_in_its_name(main):
    store(main, quiet(3, a=50, b=10), first=21)
    entry = post(main, "q", {"a": 100, "b": 10}, [], branch="gh-readonly-queue/main/pr-7-c20")
    assert (entry["verdict"], entry["base"]["commit"]) == ("pass", "c20")


def test_every_environment_with_a_base_is_offered_as_a_flag(main):
    store(main, quiet(2), environment="big box")
    store(main, quiet(2), first=21, environment="too new")
    reason = post(main, "pr", {"a": 100}, base="c20", environment="laptop")["reason"]
    assert reason.endswith("use --environment 'big box' or --environment default")


def test_commits_of_different_environments_are_not_compared_and_it_says_how_to(main):
    store(main, quiet(1, a=300, b=30), first=21, environment="arm")
    comparison = main.get("compare/?before=c20&after=c21")
    assert (comparison["verdict"], comparison["rows"]) == ("inconclusive", [])
    before, after = re.findall(r"run:\d+", comparison["notes"][0])
    assert len(main.get(f"compare/?before={before}&after={after}")["rows"]) == 2


def test_more_history_and_more_candidates_take_no_more_queries(main):
    def queries(name, last):
        ancestors = numbered(1, last)[::-1]
        fields = {"base": f"un{name}", "base_ancestors": ancestors}
        (run_id,) = post(main, name, {"a": 100, "b": ERROR}, [f"un{name}"], **fields)["head"][
            "runs"
        ]
        with CaptureQueriesContext(connection) as captured:
            assert main.get(f"runs/{run_id}/comparison/")["base"]["commit"] == f"c{last}"
        return len(captured)

    store(main, quiet(100), first=21)
    few = queries("first", 120)
    store(main, quiet(180), first=121)
    others = [{"id": f"p{n}", "parents": [f"c{n}"]} for n in range(1, 301)]
    main.send("runs/", [run(0, {"a": 100}, branch=each["id"], commit=each) for each in others])
    assert queries("second", 300) == few <= 30
