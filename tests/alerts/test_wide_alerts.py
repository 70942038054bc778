import json

import pytest

from perfdb.alerts import serializers
from perfdb.alerts.models import Alert, Change
from perfdb.events.models import Event
from tests.support.runs import noisy


@pytest.fixture
def wide(api, monkeypatch):
    """One alert on 12 series, of which each is worse than the one before."""
    monkeypatch.setattr(serializers, "MAX_CHANGES", 5)
    levels = {f"op{n:02}": noisy(1.0, 1.5 + n / 10, seed=n) for n in range(12)}
    api.post_history([{name: each[n] for name, each in levels.items()} for n in range(40)])
    return sorted(levels, reverse=True)


def test_an_alert_embeds_its_worst_changes_and_pages_all(api, wide):
    (listed,) = api.alerts()
    webhook = json.loads(json.dumps(serializers.AlertSerializer(Alert.objects.get()).data))
    for alert in (listed, api.get(f"alerts/{listed['id']}/"), webhook):
        assert ([each["name"] for each in alert["changes"]], alert["change_count"]) == (
            wide[:5],
            12,
        )
    paged = api.list(f"alerts/{listed['id']}/changes/?limit=5")
    assert [each["name"] for each in paged] == wide and paged[:5] == listed["changes"]


def test_changes_of_one_size_are_each_paged_once(api, wide):
    Change.objects.update(before=1, after=2)
    paged = api.list(f"alerts/{Alert.objects.get().pk}/changes/?limit=5")
    assert sorted(each["name"] for each in paged) == sorted(wide)


def test_an_alert_keeps_its_true_size_as_points_come_to_its_smaller_and_larger_changes(api):
    def post(suite, values, first):
        api.post_each(values, first, suite=suite)
        (alert,) = api.alerts()
        sizes = [change["after"] / change["before"] - 1 for change in alert["changes"]]
        assert alert["size"] == pytest.approx(max(sizes))
        return alert["changes"][0]["suite"]

    api.post_history(noisy(100, 120)[:24], suite="a")
    api.post_history(noisy(100, 119.7, seed=1)[:24], suite="b")
    events = Event.objects.filter(type="alert.updated")
    before = events.count()
    assert post("b", [119.5, 119.4], 25) == "a" and events.count() > before
    assert post("b", [120.5] * 8, 27) == "b"
