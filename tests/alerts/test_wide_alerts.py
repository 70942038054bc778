import json

import pytest

from perfdb.alerts import serializers
from perfdb.alerts.models import Alert, Change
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
