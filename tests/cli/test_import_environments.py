"""An imported history is one history, however its machine's environments were named."""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from tests.support.runs import START, analyze, noisy

OLD, NEW = "virtualenv-py3.8", "virtualenv-py3.9"


def write(environment, first, times, **others):
    """A week between commits, on one machine."""
    folder = Path("results/bench1")
    folder.mkdir(parents=True, exist_ok=True)
    for number, time in enumerate(times, first):
        results = {"time_solve": time} | others
        file = {
            "version": 2,
            "commit_hash": f"{number:04x}" * 10,
            "date": (START + timedelta(weeks=number)).timestamp() * 1000,
            "env_name": environment,
            "params": {"machine": "bench1", "python": environment[-3:]},
            "result_columns": ["result"],
            "results": {name: [[value]] for name, value in results.items()},
        }
        (folder / f"{number}-{environment}.json").write_text(json.dumps(file))


@pytest.fixture
def upgraded(perfdb):
    """The time more than triples as Python is upgraded, and a failing benchmark is dropped."""
    write(OLD, 1, noisy(1.0, each=12), time_dropped=1.0, time_broken=None)
    write(NEW, 13, noisy(3.66, each=12))


def points(api):
    analyze()
    return {
        each["environment"]: len(api.get(f"series/{each['id']}/history/")["points"])
        for each in api.list("series/?q=time_solve")
    }


def test_a_step_across_an_upgrade_is_an_alert_with_the_system_change(perfdb, upgraded, api):
    assert perfdb("import", "results")[0] == 0
    assert points(api) == {NEW: 24}
    (alert,) = api.alerts()
    assert alert["first_bad"] == f"{13:04x}" * 10
    assert "3.8" in str(api.get(f"alerts/{alert['id']}/"))
    assert [each["name"] for each in api.list("series/")] == ["time_solve"]

    assert perfdb("import", "results")[0] == 0
    assert len(api.list("runs/")) == 24


def test_environments_that_ran_side_by_side_stay_apart(perfdb, api):
    write(OLD, 1, noisy(1.0, each=12))
    write(NEW, 2, noisy(2.0, each=12))
    perfdb("import", "results")
    assert points(api) == {OLD: 12, NEW: 12}


def test_what_has_ended_is_archived_and_raises_nothing(perfdb, upgraded, api, project):
    perfdb("import", "results", "--separate-environments")
    assert points(api) == {NEW: 12}
    assert not project.alerts.filter(withdrawn=False, state="open").exists()


def test_a_run_that_only_failed_keeps_its_date(perfdb, project):
    write(OLD, 1, [None])
    perfdb("import", "results")
    assert project.runs.get().started_at == START + timedelta(weeks=1)


def test_a_dry_run_shows_the_plan_and_stores_nothing(perfdb, upgraded, project, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    code, shown, _ = perfdb("import", "results", "--dry-run")
    assert code == 0 and not project.runs.exists()
    assert f"default {NEW} 24 2 12 2025-01-08 2025-06-18" in " ".join(shown.split())
    assert f"{OLD} ends on 2025-03-26, and continues as {NEW}." in shown


def test_a_damaged_file_is_named_and_the_rest_imported(perfdb, upgraded, project):
    cut = Path(f"results/bench1/3-{OLD}.json")
    cut.write_text(cut.read_text()[:60])
    code, _, warnings = perfdb("import", "results")
    assert code == 0 and cut.name in warnings and project.runs.count() == 23


def test_an_undone_merge_stays_undone(perfdb, upgraded, api, project):
    perfdb("import", "results")
    (merge,) = api.list("environment-merges/")
    api.send(f"environment-merges/{merge['id']}/", method="DELETE")
    perfdb("import", "results")
    analyze()
    assert project.runs.filter(track__environment=OLD).count() == 12
    assert project.runs.count() == 24 and api.alerts() == []
