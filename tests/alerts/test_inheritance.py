"""A tracked branch starts from the history of the branch that it grew out of."""

import pytest

from perfdb.results.models import Summary
from tests.support.runs import noisy, run


@pytest.fixture(autouse=True)
def branches(project):
    project.tracked_branches = ["develop", "trunk", "release/*"]
    project.save()


@pytest.mark.parametrize("branch", ["trunk", "release/1"])
def test_a_step_just_after_a_fork_or_rename_is_found(api, branch):
    api.post_history(noisy(100), branch="develop")
    api.post_each(noisy(130, each=3, seed=1), first=21, branch=branch)
    (alert,) = api.alerts()
    assert (alert["last_good"], alert["first_bad"]) == ("c20", "c21")
    assert alert["changes"][0]["before"] == pytest.approx(100, rel=0.01)
    for path in (f"alerts/{alert['id']}/", f"series/{alert['changes'][0]['series']}/chart.svg"):
        assert api.request("GET", path).status_code == 200


def test_what_began_before_the_fork_is_not_raised_again(api):
    failing = {"error": "crashed"}
    values = [
        {"a": a, "b": 1 if n < 15 else failing} for n, a in enumerate(noisy(100, 130, each=10))
    ]
    api.post_history(values, branch="develop")
    known = [alert["id"] for alert in api.alerts()]
    later = [{"a": a, "b": 1 if n > 1 else failing} for n, a in enumerate(noisy(130, each=4))]
    api.post_each(later, first=21, branch="release/1")
    assert len(known) == 2 and [alert["id"] for alert in api.alerts()] == known
    summary = Summary.objects.get(series__track__branch="release/1", series__name="a")
    assert (summary.points, summary.level) == (4, pytest.approx(130, rel=0.01))
    assert 0 < summary.noise < 1


def test_a_branch_inherits_nothing_from_after_its_fork(api):
    api.post_history(noisy(100, 130, each=12), branch="develop")
    for n, value in enumerate(noisy(100, each=3)):
        fork = {"id": f"r{n + 1}", "parents": [f"r{n}" if n else "c12"]}
        api.post_run(run(0, value, branch="release/1", commit=fork))
    assert not api.get(f"series/{api.list('series/?branch=release/1')[0]['id']}/changes/")[
        "results"
    ]


def test_excluding_inherited_runs_moves_the_alert(api):
    last = api.post_history(noisy(100), branch="develop")["runs"][-1]
    api.post_history(noisy(130, each=4), first=21, branch="trunk")
    api.send("exclusions/", {"run_ids": [last["id"]]})
    api.post_history([1], suite="other", branch="trunk")
    assert [alert["last_good"] for alert in api.alerts()] == ["c19"]


def test_a_long_history_is_analysed_alike_in_steps_and_at_once(api):
    api.post_history(noisy(100), branch="develop")
    values = noisy(130, 170, 220, each=65, seed=2)
    for start in range(0, len(values), 39):
        api.post_history(values[start : start + 39], first=21 + start, branch="trunk")
    in_steps = api.alerts()
    assert sorted(alert["first_bad"] for alert in in_steps) == ["c151", "c21", "c86"]
    api.send("rules/", {"pattern": "nothing", "relative_floor": 0.5})
    api.post_history([1], suite="other", branch="trunk")
    assert [(a["id"], a["first_bad"]) for a in api.alerts()] == [
        (a["id"], a["first_bad"]) for a in in_steps
    ]
