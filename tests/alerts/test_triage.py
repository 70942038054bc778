import pytest

from tests.support.runs import analyze, noisy, run


@pytest.fixture
def alert(api):
    api.post_history(noisy(100, 130))
    return f"alerts/{api.alerts()[0]['id']}/"


def test_triage_leaves_an_audit_trail(api, alert):
    api.send("members/", {"user": "sheriff@example.com", "role": "maintainer"})
    steps = {"state": "acknowledged", "assignee": "sheriff", "link": "https://example.com/1"}
    answer = api.send(alert, steps | {"comment": "Looking."}, "PATCH")
    assert steps.items() <= answer.items()
    kinds = [event["kind"] for event in answer["events"]]
    assert kinds == ["opened", "state", "assignee", "link", "comment"]


@pytest.mark.parametrize(
    "fault", [{"assignee": "nobody"}, {"link": "javascript:x"}, {"state": "x"}]
)
def test_a_bad_step_changes_nothing(api, alert, fault):
    response = api.request("PATCH", alert, {"state": "fixed"} | fault)
    assert (response.status_code, response.json()["field"]) == (400, *fault)
    assert api.get(alert)["state"] == "open"


def test_recovery_does_not_overwrite_a_decision(api, alert):
    api.send(alert, {"state": "false_alarm"}, "PATCH")
    api.post_history(noisy(100), first=41)
    assert api.get(alert)["state"] == "false_alarm"


def test_an_alert_reopened_by_a_person_stays_open(api, alert):
    api.post_history(noisy(100), first=41)
    api.send(alert, {"state": "open"}, "PATCH")
    api.post_history(noisy(100, seed=1), first=61)
    assert api.get(alert)["state"] == "open"


def test_a_misconfigured_host_is_excluded_in_one_step_and_that_can_be_undone(api):
    api.post_history(noisy(100), system={"hostname": "good"})
    api.post_history(noisy(130, each=7), first=21, system={"hostname": "bad"})
    (alert,) = api.alerts()
    api.send(f"alerts/{alert['id']}/", {"state": "acknowledged"}, "PATCH")

    exclusion = api.send("exclusions/", {"hostname": "bad", "reason": "power saving was on"})
    analyze()
    assert (api.alerts(), len(api.history()), api.series()["points"]) == ([], 20, 20)

    api.send(f"exclusions/{exclusion['id']}/", method="DELETE")
    analyze()
    assert [(each["id"], each["state"]) for each in api.alerts()] == [(alert["id"], "acknowledged")]
    assert len(api.history()) == 27


def test_an_excluded_period_also_holds_runs_that_are_posted_late(api):
    api.post_run(run(1, 1.0, started_at="2025-03-02T00:00:00Z"))
    api.send("exclusions/", {"since": "2025-03-01T00:00Z", "until": "2025-03-08T00:00Z"})
    api.post_run(run(2, 1.0, started_at="2025-03-03T00:00:00Z"))
    api.post_run(run(3, 1.0, started_at="2025-03-09T00:00:00Z"))
    assert [point["commit"] for point in api.history()] == ["c3"]


def test_a_renamed_benchmark_keeps_its_history_and_alerts(api, alert):
    api.send(alert, {"state": "acknowledged"}, "PATCH")
    api.post_history([{"renamed": value} for value in noisy(130, seed=1)], first=41)
    old, new = api.series("bench"), api.series("renamed")
    api.send(f"series/{old['id']}/merge/", {"into": new["id"]})
    api.post_run(run(61, {"bench": 130}))

    assert [point["commit"] for point in api.history()] == [f"c{n}" for n in range(1, 62)]
    (kept,) = api.alerts()
    assert (f"alerts/{kept['id']}/", kept["state"]) == (alert, "acknowledged")
    assert kept["changes"][0]["name"] == "renamed"


def test_two_benchmarks_that_always_ran_together_are_not_merged(api):
    api.post_history([{"x": 1.0, "y": 2.0}] * 3)
    into = {"into": api.series("y")["id"]}
    refusal = api.request("POST", f"series/{api.series('x')['id']}/merge/", into)
    assert (refusal.status_code, len(api.list("series/"))) == (400, 2)


def test_a_misspelt_state_is_not_taken_for_an_empty_inbox(api, alert):
    assert api.request("GET", "alerts/?state=opne").json()["field"] == "state"
    assert len(api.list("alerts/?state=&kind=regression")) == 1


def test_an_archived_series_leaves_the_lists_until_it_is_restored(api, alert):
    path = f"series/{api.series()['id']}/"
    api.send(path, {"archived": True}, "PATCH")
    assert (api.list("series/"), api.alerts()) == ([], [])
    api.send(path, {"archived": False}, "PATCH")
    assert [f"alerts/{each['id']}/" for each in api.alerts()] == [alert]


def test_a_far_larger_change_is_not_swallowed_by_a_dismissed_alert(api, alert):
    api.send(alert, {"state": "false_alarm"}, "PATCH")
    api.post_history(noisy(100, 135), environment="arm")
    api.post_history(noisy(100, 300), environment="h100")
    assert [(a["state"], a["breadth"]) for a in api.alerts()] == [("open", 1), ("false_alarm", 2)]


def test_a_host_excluded_until_now_keeps_out_what_it_posts_late(api):
    bad = {"hostname": "bad"}
    api.post_run(run(1, 1.0, system=bad))
    api.send("exclusions/", bad)
    api.post_run(run(2, 1.0, system=bad, started_at="2025-03-03T00:00:00Z"))
    api.post_run(run(3, 1.0, system=bad))
    assert [point["commit"] for point in api.history()] == ["c3"]
