"""`master` becomes `main`, or the reverse, and two branches of those names that both live."""

import pytest

from tests.support.runs import commit, noisy, run


def points(api):
    return {series["branch"]: series["points"] for series in api.list("series/")}


def own(name, parent, hour, branch):
    """A run of a commit that is off the line c1, c2 and so on."""
    return run(hour, 1.0, branch=branch, commit=commit(hour) | {"id": name, "parents": [parent]})


@pytest.mark.parametrize(("old", "new"), [("master", "main"), ("main", "master")])
def test_series_and_open_alerts_carry_on(api, old, new):
    api.post_history(noisy(100, 130, each=15), branch=old)
    series, (alert,) = api.series(), api.alerts()
    answer = api.post_run(run(31, 130, branch=new))

    assert "default branch" in answer["warnings"][0] and api.get("")["default_branch"] == new
    assert (api.series()["id"], points(api)) == (series["id"], {new: 31})
    api.post_history(noisy(100, each=10), first=32, branch=new)
    assert [(each["id"], each["state"]) for each in api.alerts()] == [(alert["id"], "fixed")]


@pytest.mark.parametrize("first", [5, 6, 9], ids=["same commit", "child", "after a gap"])
def test_the_first_run_continues_the_history(api, first):
    api.post_history([1.0] * 5, branch="master")
    api.post_run(run(first, 1.0))
    assert points(api) == {"main": 6}


def test_one_upload_may_hold_both_names(api):
    api.post_run([run(n, 1.0, branch="master" if n < 4 else "main") for n in range(1, 7)])
    assert points(api) == {"main": 6}


@pytest.mark.parametrize("late", [3, 6, 7, 8, 9, 10])
def test_a_late_run_under_the_old_name_joins_the_history(api, late):
    api.post_history([1.0] * 5, branch="master")
    api.post_history([1.0] * 2, first=8)
    api.post_run(run(late, 1.01, branch="master"))
    assert (api.get("")["default_branch"], points(api)) == ("main", {"main": 8})


@pytest.mark.parametrize(("parent", "hour"), [("c2", 9), ("unknown", 3)])
def test_a_branch_that_forked_earlier_stays_apart(api, parent, hour):
    api.post_history([1.0] * 5, branch="master")
    api.post_run(own("m1", parent, hour, "main"))
    assert (api.get("")["default_branch"], points(api)) == ("master", {"master": 5, "main": 1})


@pytest.mark.parametrize(("parent", "next_on_master"), [("c5", 6), ("c5", 12), ("unknown", 12)])
def test_branches_that_both_go_on_are_split_again(api, parent, next_on_master):
    api.post_history([1.0] * 5, branch="master")
    series = api.series()
    api.post_run([own("m1", parent, 7, "main"), own("m2", "m1", 8, "main")])
    api.post_run(run(next_on_master, 1.0, branch="master"))
    api.post_run(own("m3", "m2", 13, "main"))

    assert (api.get("")["default_branch"], points(api)) == ("master", {"master": 6, "main": 3})
    assert api.get(f"series/{series['id']}/")["branch"] == "master"


def test_an_admin_can_give_the_old_name_back(api):
    api.post_each([1.0], branch="master")
    api.post_run(run(2, 1.0))
    api.send("", {"default_branch": "master"}, "PATCH")
    api.post_run(run(3, 1.0, branch="master"))
    assert points(api) == {"master": 3}
