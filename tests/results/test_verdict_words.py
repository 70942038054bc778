"""A verdict claims no more than its numbers show, and a history outranks one run."""

import pytest

from tests.results.test_gate import candidate, verdicts
from tests.support.runs import noisy, run


def row_of(comparison):
    (row,) = comparison["rows"]
    return row


def test_a_large_change_that_may_be_noise_is_inconclusive_and_so_is_its_run(api):
    api.post_history([100 * 1.35**z for z in (0, 1, -1, 0.5, -0.5, 1.5, -1.5, 0.2, -0.2, 0) * 2])
    comparison = candidate(api, 184)
    row = row_of(comparison)
    assert (comparison["verdict"], row["verdict"]) == ("inconclusive", "inconclusive")
    assert row["low"] <= 0 < row["change"] < row["high"] and row["detectable"] > 0.84


def test_a_noisy_series_that_did_not_move_is_not_called_the_same_but_passes(api):
    api.post_history(noisy(100, noise=0.1))
    comparison = candidate(api, 100)
    assert (comparison["verdict"], row_of(comparison)["verdict"]) == ("pass", "inconclusive")
    assert "1 inconclusive" in comparison["reason"] and comparison["detectable"] > 0.2


def test_runs_that_disagree_give_an_interval_that_holds_both(api):
    api.post_history(noisy(10))
    candidate(api, 20)
    comparison = candidate(api, 10)
    row = row_of(comparison)
    assert (comparison["verdict"], row["verdict"]) == ("inconclusive", "inconclusive")
    assert row["after"] == 15 and row["low"] < 0 and row["high"] > 1
    assert candidate(api, 10.01)["verdict"] == "pass"


@pytest.mark.parametrize("since", [2, 5, 30, 120])
def test_a_step_between_two_commits_is_what_their_comparison_says(api, since):
    api.post_history(noisy(3.4, each=40, noise=0.05) + noisy(11.3, each=since, noise=0.05))
    newest = f"c{40 + since}"
    for before, after, verdict in [("c10", newest, "worse"), (newest, "c10", "better")]:
        row = row_of(api.get(f"compare/?before={before}&after={after}"))
        assert row["verdict"] == verdict
        assert sorted([row["before"], row["after"]]) == pytest.approx([3.4, 11.3], rel=0.15)


def test_a_step_too_small_for_one_run_is_seen_between_two_commits(api):
    api.post_history(noisy(100, 106, each=40, noise=0.02))
    row = row_of(api.get("compare/?before=c20&after=c70"))
    assert row["verdict"] == "worse" and 0 < row["low"] < row["change"] < row["high"] < 0.12
    assert verdicts(api.get("compare/?before=c45&after=c70")) == {"bench": "same"}


def test_a_spike_at_either_commit_does_not_decide(api):
    values = noisy(100, each=40)
    values[19] = 180
    api.post_history(values)
    for before, after in [("c10", "c20"), ("c20", "c30"), ("c19", "c20")]:
        row = row_of(api.get(f"compare/?before={before}&after={after}"))
        assert row["verdict"] == "same" and abs(row["change"]) < 0.02


def test_the_first_commit_can_be_compared_with_the_newest(api):
    api.post_history(noisy(100, each=40))
    assert api.get("compare/?before=c1&after=c40")["verdict"] == "pass"


def test_the_newest_run_speaks_for_itself(api):
    api.post_history(noisy(100, each=40))
    api.post_run(run(41, 150))
    assert verdicts(api.get("compare/?before=c10&after=c41")) == {"bench": "worse"}


def test_a_brief_regression_is_still_worse_after_its_revert(api):
    api.post_history(noisy(100) + noisy(130, each=2) + noisy(100))
    assert verdicts(api.get("compare/?before=c20&after=c21")) == {"bench": "worse"}
    assert verdicts(api.get("compare/?before=c20&after=c30")) == {"bench": "same"}
