from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone

from perfdb.jobs.models import Job, JobOutput
from perfdb.maintenance import retention
from perfdb.results.models import Result, Run, Series, Track
from tests.support.history import read_all
from tests.support.runs import run

LONG_AGO = timezone.now() - timedelta(days=40)


@pytest.fixture
def aged(filled):
    Run.objects.update(received_at=LONG_AGO)
    Job.objects.update(ended_at=LONG_AGO)
    return filled


def keep(api, **days):
    api.send(api.root, days, "PATCH")
    retention.sweep()


def test_nothing_is_thinned_unless_asked_for_and_old_enough(aged):
    before = read_all(aged)
    retention.sweep()
    keep(aged, keep_samples_days=41, keep_logs_days=41, keep_candidates_days=41)
    assert read_all(aged) == before


def test_old_samples_and_logs_go_while_history_and_alerts_stay(aged):
    fresh = aged.post_run(run(32, {"fresh": {"samples": [1, 2, 3]}}, log="fresh"))["id"]
    history, alerts = aged.history("cast"), aged.alerts()
    keep(aged, keep_samples_days=30, keep_logs_days=30)

    assert (aged.history("cast"), aged.alerts()) == (history, alerts)
    old, new = (aged.get(f"runs/{pk}/document/") for pk in (history[0]["run"], fresh))
    assert "log" not in old and "samples" not in old["entries"][0]
    assert (new["log"], new["entries"][0]["samples"]) == ("fresh", [1, 2, 3])
    assert list(JobOutput.objects.values_list("log", "trace")) == [("", None)] * 2
    assert aged.list("experiments/")[0]["finding"]["bisection"]
    assert aged.request("GET", f"series/{aged.series('cast')['id']}/chart.png").status_code == 200


def test_old_candidates_go_with_their_results_and_orphaned_series(aged):
    aged.post_run(run(33, {"gone": 1.0, "shared": 1.0}, base="c30"))
    Run.objects.update(received_at=LONG_AGO)
    fresh = aged.post_run(run(34, {"shared": 1.0}, base="c30"))["id"]
    history = aged.history("cast")
    keep(aged, keep_candidates_days=30)

    candidates = Track.objects.get(branch="")
    assert [each.pk for each in candidates.runs.all()] == [fresh]
    assert ([s.name for s in candidates.series.all()], candidates.series_count) == (["shared"], 1)
    assert not Result.objects.exclude(run__in=Run.objects.all(), series__in=Series.objects.all())
    assert aged.history("cast") == history and aged.get(f"runs/{fresh}/comparison/")["rows"] == []


def test_a_sweep_is_bounded_and_the_next_goes_on_from_it(aged, monkeypatch):
    monkeypatch.setattr(retention, "MAX_RESULTS", 20)
    sampled = Result.objects.filter(samples__isnull=False)
    keep(aged, keep_samples_days=30)
    assert sampled.count() == 20
    retention.sweep()
    assert sampled.count() == 10


def test_expired_sessions_are_deleted(db):
    Session.objects.create(pk="old", expire_date=LONG_AGO)
    Session.objects.create(pk="live", expire_date=timezone.now() + timedelta(days=1))
    retention.sweep()
    assert Session.objects.get().pk == "live"
