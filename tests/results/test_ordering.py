import random

import pytest

from perfdb.results.models import Run
from tests.support.runs import commit, noisy, run


def commits(api):
    return [point["commit"] for point in api.history()]


@pytest.mark.parametrize("known", [("parents", "time"), ("parents",), ("time",)])
def test_a_commit_uploaded_last_takes_its_place_in_history(api, known):
    values = noisy(100, 130)
    for number in [*range(1, 10), *range(11, 41), 10]:
        facts = {name: commit(number)[name] for name in ("id", *known)}
        api.post_run(run(number, values[number - 1], commit=facts))

    assert commits(api) == [f"c{number}" for number in range(1, 41)]
    (alert,) = api.alerts()
    assert (alert["last_good"], alert["first_bad"], alert["state"]) == ("c20", "c21", "open")


@pytest.mark.parametrize("seed", range(3))
def test_ancestry_beats_skewed_clocks_in_any_order_of_arrival(api, seed):
    chance = random.Random(seed)
    for number in chance.sample(range(1, 16), 15):
        time = chance.choice([None, "2031-01-01T00:00:00Z", commit(chance.randrange(99))["time"]])
        api.post_run(run(number, 1.0, commit=commit(number) | {"time": time}))
    assert commits(api) == [f"c{number}" for number in range(1, 16)]


def test_a_date_in_the_future_does_not_hold_the_end_of_the_history(api):
    api.post_run(run(1, 1.0, commit={"id": "future", "time": "9999-12-31T23:59:59Z"}))
    api.post_run(run(2, 1.0, commit={"id": "next"}))
    assert commits(api) == ["future", "next"]


def test_runs_of_a_release_follow_their_own_measurement_times(api):
    for day, release in [(3, "2.13"), (1, "2.13"), (2, "2.14")]:
        api.post_run(run(1, 1.0, commit={"id": release}, started_at=f"2025-03-0{day}T02:00:00Z"))
    assert commits(api) == ["2.13", "2.14", "2.13"]


def test_a_commit_measured_again_stays_in_its_place(api):
    api.post_each([1, 2, 3])
    api.post_run(run(1, 1.5))
    assert [point["value"] for point in api.history()] == [1, 1.5, 2, 3]


def test_a_cycle_through_stored_commits_is_refused(api):
    api.post_each([1, 2, 3], first=2)
    response = api.request("POST", "runs/", run(1, 1.0, commit={"id": "c1", "parents": ["c4"]}))
    assert (response.status_code, response.json()["field"]) == (400, "commit.parents")
    assert commits(api) == ["c2", "c3", "c4"]


@pytest.mark.parametrize("batch", [1, 4])
def test_undated_commits_that_arrive_newest_first_move_no_stored_run(api, batch):
    documents = [run(n, 1.0, commit=commit(n) | {"time": None}) for n in range(13, 0, -1)]
    api.send("runs/", documents[0])
    for start in range(1, 13, batch):
        before = set(Run.objects.values_list("id", "position"))
        api.send("runs/", documents[start : start + batch])
        assert before < set(Run.objects.values_list("id", "position"))
    assert commits(api) == [f"c{number}" for number in range(1, 14)]


def test_a_pull_request_does_not_pull_its_undated_base_back(api):
    api.send("runs/", run(1, 1.0, commit={"id": "pr", "parents": ["base"]}, base="base"))
    for name in ("earlier", "base"):
        api.post_run(run(1, 1.0, commit={"id": name, "parents": [f"unmeasured-{name}"]}))
    assert commits(api) == ["earlier", "base"]
