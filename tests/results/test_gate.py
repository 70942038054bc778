import pytest

from tests.support.runs import metric, noisy, run


@pytest.fixture
def main(api):
    """c1 to c20, with `a` at 100 and `b` at 10."""
    pairs = zip(noisy(100), noisy(10, seed=1), strict=True)
    api.post_history([{"a": a, "b": b} for a, b in pairs])
    return api


def candidate(api, values, name="pr1", parent="c20", **fields):
    document = run(0, values, branch="topic", commit={"id": name, "parents": [parent]}) | fields
    answer = api.post_run(document)
    assert answer["kind"] == "candidate"
    return api.get(f"runs/{answer['id']}/comparison/")


def verdicts(comparison):
    return {row["name"]: row["verdict"] for row in comparison["rows"]}


def test_an_unchanged_candidate_passes(main):
    comparison = candidate(main, {"a": 100, "b": 10, "c": 1}, base="c20")
    assert (comparison["verdict"], comparison["base"]["relation"]) == ("pass", "merge_base")
    assert [each["name"] for each in comparison["new"]] == ["c"]
    assert comparison["geomean"] == {"ratio": pytest.approx(1, abs=0.01), "shared": 2, "total": 3}


def test_each_push_of_a_branch_is_compared_with_main_which_stays_untouched(main):
    before = main.list("series/")
    for name, parent in [("pr1", "c20"), ("pr2", "pr1")]:
        comparison = candidate(main, {"a": 150, "b": 10, "c": 1}, name, parent)
        assert (comparison["verdict"], comparison["base"]["commit"]) == ("regression", "c20")
        assert comparison["rows"][0]["change"] == pytest.approx(0.5, abs=0.02)
    assert main.list("series/") == before and main.alerts() == []


def test_a_run_with_no_results_is_inconclusive_even_beside_a_good_one(main):
    assert candidate(main, {})["verdict"] == "inconclusive"
    assert candidate(main, {"a": 100, "b": 10})["verdict"] == "pass"
    assert candidate(main, {}, started_at="2025-05-05T00:00:00Z")["verdict"] == "inconclusive"


def test_too_little_history_is_inconclusive(api):
    api.post_each([100])
    assert candidate(api, 101, base="c1")["verdict"] == "inconclusive"


def test_an_unknown_base_is_inconclusive_and_says_so(main):
    comparison = candidate(main, {"a": 100, "b": 10}, parent="other", base="elsewhere")
    assert comparison["verdict"] == "inconclusive" and "elsewhere" in comparison["reason"]


def test_the_base_is_the_merge_base_not_the_latest_run(main):
    main.post_history([{"a": a, "b": 10} for a in noisy(150)], first=21)
    assert candidate(main, {"a": 150, "b": 10}, base="c20")["verdict"] == "regression"
    assert candidate(main, {"a": 150, "b": 10}, "pr2", base="c40")["verdict"] == "pass"


@pytest.mark.parametrize("clue", ["sent ancestors", "another suite", "a later child"])
def test_an_unmeasured_base_gives_way_to_its_nearest_measured_ancestor(main, clue):
    main.post_run(run(25 if clue != "a later child" else 23, {"a": 100, "b": 10}))
    if clue == "another suite":
        main.post_history([1, 1], first=21, suite="other")
    ancestors = ["c21", "c20", "c19"] if clue == "sent ancestors" else []
    base = candidate(main, {"a": 100, "b": 10}, base="c22", base_ancestors=ancestors)["base"]
    assert (base["commit"], base["relation"]) == ("c20", "ancestor")


def test_a_missing_benchmark_is_inconclusive_unless_skipped_or_archived(main):
    comparison = candidate(main, {"a": 100})
    assert comparison["verdict"] == "inconclusive"
    assert [each["name"] for each in comparison["missing"]] == ["b"]
    assert candidate(main, {"a": 100, "b": {"skipped": "no GPU"}}, "pr2")["verdict"] == "pass"
    main.send(f"series/{comparison['missing'][0]['series']}/", {"archived": True}, "PATCH")
    assert candidate(main, {"a": 100}, "pr3")["verdict"] == "pass"


@pytest.mark.parametrize(
    "b", [{"error": "crashed"}, {"wall_time": "NaN"}, metric(1, "MB", "wall_time")]
)
def test_a_newly_failing_benchmark_fails(main, b):
    comparison = candidate(main, {"a": 100, "b": b})
    assert (comparison["verdict"], comparison["missing"]) == ("regression", [])
    assert comparison["failed"][0]["newly"]


def test_a_benchmark_that_fails_on_main_too_does_not(main):
    main.post_run(run(21, {"a": 100, "b": {"error": "crashed"}}))
    assert candidate(main, {"a": 100, "b": {"error": "crashed"}}, base="c21")["verdict"] == "pass"


def test_runs_of_one_commit_are_pooled(main):
    candidate(main, {"a": 100})
    comparison = candidate(main, {"b": 10})
    assert (comparison["verdict"], len(comparison["head"]["runs"])) == ("pass", 2)


def test_floors_and_mutes_hold_at_the_gate(main):
    main.send("rules/", {"pattern": "a", "relative_floor": 0.2})
    main.send("rules/", {"pattern": "b", "mute": True, "reason": "flaky"})
    assert candidate(main, {"a": 110, "b": 20})["verdict"] == "pass"
    assert candidate(main, {"a": 130, "b": 10}, "pr2")["verdict"] == "regression"


def test_an_accepted_regression_opens_the_gate_and_carries_over_to_the_alert(main):
    (run_id,) = candidate(main, {"a": 130, "b": 10})["head"]["runs"]
    assert main.send(f"runs/{run_id}/accept/", {"reason": "needed"})["verdict"] == "pass"
    assert candidate(main, {"a": 131, "b": 10}, "pr2")["verdict"] == "pass"
    assert candidate(main, {"a": 200, "b": 10}, "pr3")["verdict"] == "regression"
    assert candidate(main, {"a": 130, "b": 10}, "x", branch="other")["verdict"] == "regression"

    main.post_each([{"a": a, "b": 10} for a in noisy(130, 170, each=12)], first=21)
    states = {alert["first_bad"]: alert["state"] for alert in main.alerts()}
    assert states == {"c21": "accepted", "c33": "open"}


def test_any_two_revisions_runs_or_environments_compare_alike(main):
    slow = main.post_run(run(21, {"a": 150, "b": 5}))
    main.post_run(run(21, {"a": 300, "b": 5}, environment="arm"))
    expected = {"a": "worse", "b": "better"}
    assert verdicts(main.get(f"runs/{slow['id']}/comparison/")) == expected
    assert verdicts(main.get("compare/?before=c20&after=c21")) == expected
    assert verdicts(main.get(f"compare/?before=c20&after=run:{slow['id']}")) == expected
    across = main.get("compare/?before=environment:default&after=environment:arm")
    assert (across["rows"][0]["before"], across["rows"][0]["after"]) == (150, 300)
    assert main.request("GET", "compare/?before=c20&after=nope").json()["field"] == "after"


def test_two_candidates_are_judged_by_the_noise_of_main(main):
    candidate(main, {"a": 120, "b": 10})
    candidate(main, {"a": 150, "b": 10}, "pr2")
    assert verdicts(main.get("compare/?before=pr1&after=pr2")) == {"a": "worse", "b": "same"}


def test_a_benchmark_that_failed_in_the_base_is_compared_with_its_last_value(main):
    main.post_run(run(21, {"a": 100, "b": {"error": "flaked"}}))
    comparison = candidate(main, {"a": 100, "b": 30}, base="c21")
    assert (verdicts(comparison), comparison["new"]) == ({"a": "same", "b": "worse"}, [])


def test_an_acceptance_does_not_excuse_a_step_of_another_size(main):
    (run_id,) = candidate(main, {"a": 150, "b": 10})["head"]["runs"]
    main.send(f"runs/{run_id}/accept/", {"reason": "never merged"})
    main.post_history([{"a": a, "b": 10} for a in noisy(110)], first=21)
    assert [alert["state"] for alert in main.alerts()] == ["open"]
