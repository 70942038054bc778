from datetime import timedelta
from pathlib import Path

from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from perfdb.forges.queue import queue
from perfdb.jobs.models import Job
from perfdb.maintenance import monitoring
from perfdb.notify.outbox import dispatch_events
from perfdb.results.models import CandidateVerdict, Run
from perfdb.results.reanalysis import reanalyze
from tests.support.experiments import add_experiment
from tests.support.forges import stored_connection
from tests.support.runs import noisy, run


def gauges(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {family.name.removeprefix("perfdb_"): family.samples[0].value for family in families}


def test_the_gauges_show_each_backlog_and_name_no_project(api, client):
    assert set(gauges(client).values()) == {0}
    api.send("subscriptions/", {"email": "now@example.com"})
    api.send("subscriptions/", {"email": "daily@example.com", "digest": True})
    api.post_history(noisy(100, 130))
    dispatch_events()
    api.send("runs/", run(41, 130))
    schedule = api.send("schedules/", {"name": "nightly", "suites": ["cast"]})
    api.send(f"schedules/{schedule['id']}/run/")
    Job.objects.update(created_at=timezone.now() - timedelta(hours=2))
    Run.objects.update(received_at=timezone.now() - timedelta(hours=1))
    monitoring.record_tick()

    found = gauges(client)
    assert (found["jobs_queued"], found["analysis_backlog"], found["mail_backlog"]) == (1, 1, 1)
    assert found["job_queue_age_seconds"] >= 7200 > found["analysis_lag_seconds"] >= 3600
    assert found["last_tick_timestamp_seconds"] == monitoring.last_tick().timestamp()
    assert "demo" not in client.get("/metrics").text


def test_each_queue_has_a_depth_and_an_age_that_more_work_does_not_reset(api, project, client):
    api.post_history(noisy(100, 130))
    api.send("runs/", run(41, 130, branch="work", base="c40"))
    schedule = api.send("schedules/", {"name": "nightly", "suites": ["cast"]})
    api.send("backfills/", {"schedule": schedule["id"], "range": "2.12.0"})
    add_experiment(project.alerts.get(), "repository")
    project.experiments.update(settled=False)
    tracks = list(project.tracks.values_list("id", flat=True))
    reanalyze(tracks)
    queue(forge := stored_connection(project), "verdict", ["a" * 40])
    ago = timezone.now() - timedelta(hours=1)
    for rows in (project.tracks, CandidateVerdict.objects):
        rows.update(stale_since=ago)
    for rows in (project.events, project.jobs, project.backfills):
        rows.update(created_at=ago)
    forge.tasks.update(waiting_since=ago)
    reanalyze(tracks)
    queue(forge, "verdict", ["a" * 40])

    found = gauges(client)
    for name in ("reanalysis", "verdict", "event", "forge", "experiment"):
        assert found[f"{name}_backlog"] == 1 and found[f"{name}_backlog_age_seconds"] >= 3600, name
    assert found["backfills_running"] == 1 and found["backfill_age_seconds"] >= 3600
    manual = (Path(__file__).parents[2] / "docs" / "monitoring.md").read_text()
    assert [name for name in found if f"{name}`" not in manual] == []

    project.alerts.update(announce_at=timezone.now() + timedelta(hours=1))
    assert gauges(client)["event_backlog"] == 0


def test_it_is_ready_once_migrated_and_tells_of_a_late_tick(db, client, monkeypatch):
    assert client.get("/readyz").json() == {"status": "ok", "ticking": False}
    monitoring.record_tick()
    assert client.get("/readyz").json()["ticking"]
    monkeypatch.setattr(monitoring, "_migrated", False)
    MigrationRecorder.Migration.objects.filter(app="operations").delete()
    assert client.get("/readyz").status_code == 503
