"""Each transition leaves a trail line and an event, and one rule says what has recovered."""

import pytest

from perfdb.alerts import state
from perfdb.alerts.models import Alert
from perfdb.alerts.recovery import is_back
from perfdb.alerts.triage import triage
from perfdb.events.models import Event
from tests.support.runs import noisy


def event_types():
    events = Event.objects.filter(type__startswith="alert.").exclude(type="alert.updated")
    return [event.type.removeprefix("alert.") for event in events.order_by("id")]


def test_each_change_of_state_appends_an_event(api):
    api.post_history(noisy(100, 130))
    path = f"alerts/{api.alerts()[0]['id']}/"
    api.send(path, {"state": "acknowledged"}, "PATCH")
    api.post_history(noisy(100), first=41)
    api.send(path, {"state": "open"}, "PATCH")
    assert event_types() == ["opened", "acknowledged", "fixed", "reopened"]
    assert [line["kind"] for line in api.get(path)["events"]] == ["opened", *["state"] * 3]


def test_a_transition_whose_event_fails_changes_nothing(api, monkeypatch):
    api.post_history(noisy(100, 130))
    monkeypatch.setattr(state, "append_event", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        triage(Alert.objects.get(), "ada", {"state": "accepted"})
    assert (Alert.objects.get().state, Alert.objects.get().trail.count()) == ("open", 1)


def test_a_failure_marked_fixed_stays_listed_while_the_case_fails(api, project, client):
    fails = {"bench": {"error": "out of memory"}}
    api.post_history(noisy(100) + [fails] * 3)
    (alert,) = api.alerts()
    api.send(f"alerts/{alert['id']}/", {"state": "fixed"}, "PATCH")
    api.post_history([fails] * 2, first=24)
    assert [(each["id"], each["state"]) for each in api.alerts()] == [(alert["id"], "fixed")]
    project.public = True
    project.save(update_fields=["public"])
    assert f"/alerts/{alert['id']}/" in client.get("/p/demo/alerts/?state=all").text
    api.post_history(noisy(100, each=2), first=26)
    assert api.alerts() == []


def test_archiving_a_series_says_so_in_the_trail_and_names_who_did_it(api):
    api.post_history(noisy(100, 130))
    alert, series = f"alerts/{api.alerts()[0]['id']}/", f"series/{api.series()['id']}/"
    for archived in (True, False):
        api.send(series, {"archived": archived}, "PATCH")
    actor = api.send(alert, {"comment": "Back."}, "PATCH")["events"][-1]["actor"]
    lines = [(each["kind"], each["actor"], each["text"]) for each in api.get(alert)["events"]]
    assert lines[1:3] == [("withdrawn", actor, "the series was archived"), ("restored", actor, "")]
    assert actor and event_types() == ["opened", "withdrawn", "restored"]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("value", "tolerance", "back"),
    [(90, None, True), (109, None, True), (111, None, False), (103, 2, False), (116, 99, False)],
)
def test_the_recovery_rule(sign, value, tolerance, back):
    assert is_back(sign * value, sign * 100, sign * 130, tolerance) == back
