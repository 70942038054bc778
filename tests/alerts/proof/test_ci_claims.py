"""With no worker, a CI job takes up an alert, and the email waits for what it finds."""

from datetime import timedelta

import msgspec
import pytest
from django.utils import timezone

from perfdb.alerts.models import Alert
from perfdb.jobs import dispatch
from perfdb.jobs.models import Job
from perfdb.measure.document import Commit
from perfdb.measure.experiments import Bisection, BisectionStep, Finding
from tests.support.side_by_side import measured

ROW = measured("work", 1.5)


@pytest.fixture
def commits(lab):
    lab.api.send(f"schedules/{lab.schedule}/", method="DELETE")
    found = lab.repo.add(100, 150, 150)
    lab.upload(found[0], 100, 20)
    return found


@pytest.fixture
def run(lab, commits):
    """The upload that opens the alert."""
    return lab.api.post_run(lab.repo.runs(commits[-1], 150, 5, 20), "hold_alerts=true")["id"]


def claim(lab, run, seconds=200):
    return lab.api.send("experiments/claim/", {"run": run, "seconds": seconds})


def post(lab, claimed, finding, steps=()):
    body = msgspec.to_builtins({"finding": finding, "steps": steps})
    return lab.api.request("POST", f"experiments/{claimed['id']}/finding/", body)


def blaming(commits):
    return Finding([ROW], Bisection("commit", [Commit(commits[1], commits[:1])], "worse", ROW))


def lapse():
    Job.objects.filter(state="running").update(lease_ends_at=timezone.now() - timedelta(seconds=1))
    dispatch.sweep()


def test_the_email_waits_for_the_claim_and_then_for_the_finding(lab, commits, run):
    alert = Alert.objects.get()
    assert lab.mail() == [] and alert.announce_at <= alert.created_at + timedelta(minutes=5)
    claimed = claim(lab, run)
    spec = claimed["spec"]
    assert (spec["goal"], spec["old"], spec["new"], spec["timeout"]) == (
        "bisect",
        *commits[::2],
        200,
    )
    assert claim(lab, run) is None and lab.mail() == []
    assert Alert.objects.get().announce_at == alert.created_at + timedelta(minutes=60)
    for path in ("fleet/", f"fleet/jobs/{Job.objects.get().pk}/"):
        assert "A CI job" in lab.api.request("GET", f"/p/demo/{path}").text

    assert [post(lab, claimed, f).status_code for f in (blaming(commits), Finding())] == [204, 204]
    (letter,) = lab.mail()
    assert commits[1][:10] in letter.subject and letter.subject.endswith("(confirmed)")
    assert claim(lab, run) is None


@pytest.mark.parametrize(("seconds", "minutes"), [(0, 120), (200, 0)])
def test_a_claim_that_gets_nothing_ends_the_hold(lab, run, seconds, minutes):
    lab.api.send(lab.api.root, {"experiment_minutes": minutes}, "PATCH")
    assert claim(lab, run, seconds) is None and len(lab.mail()) == 1


def test_a_claim_gets_no_more_than_the_budget(lab, run):
    lab.api.send(lab.api.root, {"experiment_minutes": 1}, "PATCH")
    assert claim(lab, run)["spec"]["timeout"] == 60


def test_a_silent_claim_lapses_reaches_no_worker_and_is_tried_three_times(lab, commits, run):
    for _ in range(3):
        claimed = claim(lab, run)
        job = Job.objects.latest("id").pk
        report = {"worker": lab.worker, "attempt": 1, "finding": {}}
        assert lab.api.request("POST", f"jobs/{job}/report/", report).status_code == 409
        lapse()
        assert lab.claim(job).status_code == post(lab, claimed, blaming(commits)).status_code == 409
        assert "never reported" in lab.mail()[0].body
    assert claim(lab, run) is None

    lab.api.send("repositories/", {"suite": "costs", "location": str(lab.repo.path)})
    lab.sweep()
    lab.work()
    lab.work()
    assert lab.alert()["evidence"]["bisection"]["commits"][0]["id"] == commits[1]


def test_the_next_claim_continues_a_bisection_that_ran_out_of_time(lab, commits, run):
    left = Bisection("range", [Commit(each) for each in commits[1:]], "the time ran out", ROW)
    steps = [BisectionStep(commits[0], commits[2], "prove", ROW)]
    post(lab, claim(lab, run), Finding([ROW], left), steps)
    assert lab.alert()["proof"] == "confirmed" and lab.queued() == []
    claim(lab, run)
    lapse()
    lab.sweep()
    third = claim(lab, run)
    assert third["steps"] == msgspec.to_builtins(steps)
    post(lab, third, blaming(commits))
    assert lab.alert()["evidence"]["bisection"]["outcome"] == "commit"


def test_ends_that_are_alike_are_not_tried_again(lab, run):
    same = measured("work", 1.0)
    post(lab, claim(lab, run), Finding([same], Bisection("not_reproduced", [], "the same", same)))
    assert (lab.alert()["proof"], lab.alert()["state"]) == ("unproven", "open")
    assert claim(lab, run) is None


@pytest.mark.parametrize(
    "finding",
    [
        Finding([measured("other", 1.5)]),
        Finding([ROW], Bisection("commit", [], "worse", ROW)),
        Finding([ROW], Bisection("commit", [Commit("orphan")], "worse", ROW)),
        Finding([], Bisection("commit", [Commit("b", ["a"])], "worse")),
        {"rows": 5},
    ],
)
def test_a_finding_that_makes_no_sense_is_refused(lab, run, finding):
    assert post(lab, claim(lab, run), finding).status_code == 400
    assert Job.objects.get().state == "running"


def test_a_workers_experiment_is_neither_claimed_nor_settled_by_ci(lab):
    commits = lab.repo.add(100, 150)
    lab.step(*commits)
    assert claim(lab, lab.alert()["first_bad_run"]) is None and lab.mail() == []
    assert post(lab, lab.queued()[0], blaming(commits)).status_code == 409
