"""A worker's experiment on a candidate: when it starts unasked, and the verdict that it leaves."""

import msgspec
import pytest

from perfdb.alerts.proof import prove_candidates
from perfdb.events.models import Event
from perfdb.jobs.models import Job
from perfdb.measure.experiments import Finding
from tests.support.side_by_side import measured


@pytest.fixture
def base(lab):
    """Its history is uploaded, and the schedule has never run."""
    (commit,) = lab.repo.add(100)
    lab.upload(commit, 100, 20)
    return commit


def check(lab, base, head, seen, **fields):
    """The route of the comparison of a run in which the candidate seemed to cost `seen`."""
    lab.hours += 1
    fields = {"branch": "proposal", "base": base} | fields
    (document,) = lab.repo.runs(head, seen, 1, lab.hours, **fields)
    return f"runs/{lab.api.send('runs/', document)['id']}/comparison/"


@pytest.mark.parametrize(
    ("seen", "real", "verdict"),
    [
        (150, 100, "pass"),
        (150, 130, "regression"),
        ("fail", 100, "pass"),
        ("fail", 130, "regression"),
    ],
)
def test_the_experiment_replaces_the_verdict(lab, base, seen, real, verdict):
    lab.allow("branches")
    head = lab.propose(real)
    route = check(lab, base, head, seen)
    first = lab.api.get(route)
    assert (first["verdict"], first["proving"]) == ("regression", True)
    lab.work()
    prove_candidates.sweep()
    assert Event.objects.filter(type="verdict.changed").last().data["verdict"] == verdict

    for each in (route, check(lab, base, head, seen)):
        final = lab.api.get(each)
        assert (final["verdict"], final["proving"], final["failed"]) == (verdict, False, [])
        assert [(row["after"], row["proven"]) for row in final["rows"]] == [
            (pytest.approx(real), True)
        ]
    assert len(lab.api.list("experiments/")) == 1


def test_a_failure_that_is_proven_stays(lab, base):
    lab.allow("branches")
    route = check(lab, base, lab.propose("fail"), "fail")
    prove_candidates.sweep()
    lab.work()
    assert lab.api.get(route)["reason"] == "1 newly failing"


def test_by_default_only_a_tracked_branch_is_built(lab, base):
    head = lab.propose(100)
    assert not lab.api.get(check(lab, base, head, 150))["proving"] and lab.queued() == []
    forged = check(lab, base, head, 150, branch="main")
    assert lab.api.get(forged)["proving"]
    lab.work()
    comparison = lab.api.get(forged)
    assert comparison["verdict"] == "regression" and "not on a tracked" in comparison["notes"][-1]
    assert not (lab.repo.folder / "measured").exists()


@pytest.mark.parametrize(("allowed", "verdict"), [("branches", "regression"), ("forks", "pass")])
def test_a_fork_runs_only_if_forks_are_allowed(lab, base, allowed, verdict):
    lab.allow(allowed)
    head = lab.propose(100)
    lab.repo.git("update-ref", "refs/pull/7/head", head)
    lab.repo.git("branch", "--delete", "--force", "proposal")
    route = check(lab, base, head, 150, pull_request="7")
    prove_candidates.sweep()
    lab.work()
    assert lab.api.get(route)["verdict"] == verdict
    assert (lab.repo.folder / "measured").exists() == (allowed == "forks")


@pytest.mark.parametrize("cause", ["passes", "muted", "no budget", "no schedule"])
def test_nothing_starts(lab, base, cause):
    lab.allow("forks")
    if cause == "muted":
        lab.api.send("rules/", {"pattern": "*", "mute": True, "reason": "noisy"})
    elif cause == "no budget":
        lab.api.send(lab.api.root, {"experiment_minutes": 0}, "PATCH")
    elif cause == "no schedule":
        lab.api.send(f"schedules/{lab.schedule}/", method="DELETE")
    route = check(lab, base, lab.propose(100), 100 if cause == "passes" else 150)
    assert not lab.api.get(route)["proving"] and lab.queued() == []


def test_every_row_is_tried_and_only_those_that_were_proven_are_replaced(lab):
    lab.allow("branches")
    (base,), names = lab.repo.add(100), [f"case{number}" for number in range(30)]
    entries = [[{"name": name, "wall_time": cost} for name in names] for cost in (100, 150)]
    lab.api.post_run(lab.repo.runs(base, 100, 20, entries=entries[0]))
    route = check(lab, base, lab.propose(100), 150, entries=entries[1])
    prove_candidates.sweep()
    job = Job.objects.get()
    assert len(job.order["focus"]) == 30
    rows = [measured(name, 1.0) for name in names]
    rows[0], rows[1].unit = measured(names[0], 1.0, spread=0.9), "B"
    lab.claim(job.pk)
    lab.report(job.pk, finding=msgspec.to_builtins(Finding(rows)))
    lab.sweep()
    comparison = lab.api.get(route)
    assert {row["name"] for row in comparison["rows"] if not row["proven"]} == set(names[:2])
    assert comparison["reason"] == "2 worse"
