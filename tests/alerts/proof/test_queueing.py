"""When experiments run, who may start them, and when the email stops waiting."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from perfdb.alerts.models import Alert
from perfdb.jobs.models import Job, Worker
from perfdb.projects.models import Member


@pytest.fixture
def commits(lab):
    return lab.repo.add(100, 150)


def test_the_email_waits_no_longer_than_the_deadline(lab, commits):
    lab.step(*commits)
    alert = Alert.objects.get()
    assert alert.announce_at == alert.created_at + timedelta(minutes=60)
    Alert.objects.update(announce_at=timezone.now())
    assert "has not finished" in lab.mail()[0].body
    lab.work()
    assert lab.alert()["proof"] == "confirmed" and len(lab.mail()) == 1


def test_with_no_worker_online_the_email_does_not_wait(lab, commits, settings):
    settings.PERFDB_LEASE_SECONDS = 0
    lab.step(*commits)
    assert "no worker that could run it is online" in lab.mail()[0].body
    assert lab.alert()["proof"] is None and Worker.objects.exists()


def test_a_nightly_goes_before_an_older_experiment(lab, commits):
    lab.step(*commits)
    nightly = lab.queue_nightly()
    assert lab.claim(lab.queued()[0]["job"]).status_code == 409
    assert lab.claim(nightly).status_code == 200


def test_the_daily_budget_limits_and_then_stops_experiments(lab, commits):
    lab.step(*commits)
    (first,) = lab.queued()
    second = lab.api.send("experiments/", {"alert": first["alert"], "goal": "explain"})
    Job.objects.filter(pk=first["job"]).update(seconds=119 * 60)
    assert lab.claim(first["job"]).json()["order"]["timeout"] == 60
    Job.objects.filter(pk=first["job"]).update(seconds=120 * 60)
    lab.api.send(f"jobs/{first['job']}/cancel/")
    assert lab.claim(second["job"]).status_code == 409
    assert len(lab.mail()) == 1
    refusal = lab.api.request("POST", "experiments/", {"alert": first["alert"]})
    assert refusal.status_code == 409 and "budget" in refusal.text


def test_a_withdrawn_alert_cancels_its_experiment_and_gets_another_if_it_returns(lab, commits):
    lab.step(*commits)
    (experiment,) = lab.queued()
    rule = lab.api.send("rules/", {"pattern": "*", "relative_floor": 0.9})
    lab.nights(commits[1], 150, 1)
    assert Job.objects.get(pk=experiment["job"]).state == "cancelled"
    lab.api.send(f"rules/{rule['id']}/", method="DELETE")
    lab.nights(commits[1], 150, 1)
    assert len(lab.queued()) == 1 and lab.mail() == []


def test_a_verdict_on_a_range_that_has_moved_is_not_applied(lab):
    good, middle, bad = lab.repo.add(100, 100, 100)
    lab.step(good, bad)
    lab.nights(middle, 150, 3)
    lab.work()
    assert lab.alert()["proof"] is None
    assert [(each["old"], each["new"]) for each in lab.queued()] == [(good, middle)]


def test_an_uploaded_revision_name_starts_nothing(lab, commits):
    lab.nights(commits[0], 100, 20)
    runs = lab.repo.runs(commits[1], 150, 5, 20)
    lab.api.post_run([run | {"commit": run["commit"] | {"id": "--help"}} for run in runs])
    assert lab.queued() == [] and "not full commit ids" in lab.mail()[0].body
    assert " -- . " in lab.alert()["evidence"]["command"]


def test_an_experiment_cannot_post_runs(lab, commits):
    lab.step(*commits)
    job = lab.queued()[0]["job"]
    lab.claim(job)
    report = {"worker": lab.worker, "attempt": 1, "runs": lab.repo.runs(commits[1], 1, 1)}
    assert lab.api.request("POST", f"jobs/{job}/report/", report).status_code == 400


def test_only_an_admin_starts_an_experiment_on_a_candidate(lab, project, client):
    (base,) = lab.repo.add(100)
    lab.nights(base, 100, 20)
    lab.repo.git("switch", "--quiet", "--create", "proposal")
    (head,) = lab.repo.add(150)
    lab.repo.git("switch", "--quiet", "main")
    run = lab.api.post_run(lab.repo.runs(head, 150, 1, branch="proposal", base=base)[0])["id"]
    page, form = (f"/p/demo/runs/{run}/{end}/" for end in ("comparison", "experiment"))
    user = User.objects.create(username="someone")
    Member.objects.create(project=project, user=user, role="maintainer")
    client.force_login(user)
    asked = client.post(f"{lab.api.root}experiments/", {"run": run}, "application/json")
    assert asked.status_code == client.post(form, {"goal": "confirm"}).status_code == 403
    assert form not in client.get(page).text and lab.queued() == []

    Member.objects.update(role="admin")
    assert form in client.get(page).text
    client.post(form, {"goal": "confirm"})
    lab.work()
    assert lab.api.list(f"experiments/?run={run}")[0]["verdict"] == "confirmed"
    assert "1.500× (1.500 to 1.500)" in client.get(page).text and len(lab.api.history()) == 20


def test_releases_are_those_that_an_admin_asked_for(lab):
    changes = {"suites": ["cast"], "subject": {"kind": "pip", "location": "torch>=2"}}
    lab.api.send(f"schedules/{lab.schedule}/", changes, "PATCH")
    (commit,) = lab.repo.add(100)
    for first, release, cost in [(0, "2.13.0+cpu", 100), (20, "2.14.1+cu130", 150)]:
        job = lab.queue_nightly()
        lab.claim(job)
        runs = lab.repo.runs(commit, cost, 20, first)
        lab.report(job, runs=[run | {"commit": {"id": release}} for run in runs])
    lab.api.post_history([1], suite="other")
    order = Job.objects.get(kind="experiment").order
    wanted = [order[side]["location"] for side in ("old_subject", "subject")]
    assert [set(each.removeprefix("torch").split(",")) for each in wanted] == [
        {">=2", "==2.13.0"},
        {">=2", "==2.14.1"},
    ]
