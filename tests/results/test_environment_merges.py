import pytest

from tests.support.runs import analyze, noisy, run


def merge(api, environment, into):
    answer = api.send("environment-merges/", {"environment": environment, "into": into})
    analyze()
    return f"environment-merges/{answer['id']}/"


def histories(api):
    analyze()
    return {
        each["environment"]: [
            p["commit"] for p in api.get(f"series/{each['id']}/history/")["points"]
        ]
        for each in api.list("series/")
    }


def test_a_merge_joins_histories_and_its_undo_parts_them(api):
    api.post_history(noisy(1.0), environment="old")
    api.post_history(noisy(1.5), first=21, environment="new")
    apart = histories(api)
    made = merge(api, "old", "new")
    assert histories(api) == {"new": apart["old"] + apart["new"]}
    assert [alert["first_bad"] for alert in api.alerts()] == ["c21"]

    api.post_run(run(41, 1.0, environment="old"))
    assert histories(api)["new"][-1] == "c41"
    api.send(made, method="DELETE")
    assert histories(api) == {"old": [*apart["old"], "c41"], "new": apart["new"]}
    assert api.alerts() == []


@pytest.mark.parametrize("has_runs", [False, True])
def test_triage_survives_a_rename_or_merge_and_its_undo(api, has_runs):
    api.post_history(noisy(1.0, 1.5), environment="old")
    if has_runs:
        api.post_history(noisy(1.5), first=41, environment="new")
    (alert,) = api.alerts()
    api.send(f"alerts/{alert['id']}/", {"state": "acknowledged"}, "PATCH")
    made = merge(api, "old", "new")
    assert [(a["id"], a["state"]) for a in api.alerts()] == [(alert["id"], "acknowledged")]
    api.send(made, method="DELETE")
    assert len(histories(api)["old"]) == 40
    assert [(a["id"], a["state"]) for a in api.alerts()] == [(alert["id"], "acknowledged")]


@pytest.mark.parametrize(
    ("environment", "into", "field"),
    [
        ("none", "b", "environment"),
        ("a", "c", "environment"),
        ("b", "b", "into"),
        ("b", "a", "into"),
    ],
)
def test_a_merge_that_makes_no_sense_is_refused(api, environment, into, field):
    api.post_run(run(1, 1.0, environment="a"))
    merge(api, "a", "b")
    answer = api.request("POST", "environment-merges/", {"environment": environment, "into": into})
    assert (answer.status_code, answer.json()["field"]) == (400, field)
