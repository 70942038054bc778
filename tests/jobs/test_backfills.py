"""Backfills, with a worker that the test plays through the API."""

import pytest

from perfdb.alerts.backfill import next_jobs
from perfdb.alerts.backfill.coarse_to_fine import spread
from perfdb.notify import outbox
from tests.support.runs import analyze, commit, noisy, run

GIT = {"kind": "git", "location": "https://example.com/code.git"}


class Played:
    def __init__(self, api, subject=GIT, suite="suite"):
        self.api, self.suite, self.measured = api, suite, []
        devices = [{"id": "cpu", "kind": "cpu"}]
        self.worker = api.send(
            "workers/", {"name": "w", "environment": "default", "devices": devices}
        )
        self.schedule = api.send("schedules/", {"name": "n", "suites": [suite], "subject": subject})

    def start(self, text="v1..main", **fields):
        asked = {"schedule": self.schedule["id"], "range": text, **fields}
        self.path = f"backfills/{self.api.send('backfills/', asked)['id']}/"

    def offer(self):
        analyze()
        next_jobs.sweep()
        return self.api.send(f"workers/{self.worker['id']}/poll/")["job"]

    def work(self, cost, commits=100, jobs=1000, branch="main"):
        """`cost` of a commit's number is a value, or None if it does not build."""
        while jobs and (job := self.offer()):
            jobs -= 1
            attempt = {"worker": self.worker["id"], "attempt": 1}
            lease = self.api.send(f"jobs/{job}/claim/", attempt)
            if lease["kind"] == "listing":
                listed = [commit(number) for number in range(1, commits + 1)]
                report = {"listing": {"commits": listed, "head": f"c{commits}", "branch": branch}}
            else:
                report = self.measure(lease["order"]["subject"], cost)
            self.api.send(f"jobs/{job}/report/", attempt | report)
        return self.api.get(self.path)

    def measure(self, subject, cost):
        if subject["kind"] == "pip":
            version = subject["location"].removeprefix("torch==")
            return {"runs": [run(0, 1.0, suite=self.suite, commit={"id": f"{version}+cpu"})]}
        self.measured.append(number := int(subject["ref"][1:]))
        return {"runs": [run(number, cost(number))]} if cost(number) else {"error": "no build"}


def steady(number):
    return noisy(100, each=1, seed=number)[0]


def ranges(api):
    return sorted((alert["last_good"], alert["first_bad"]) for alert in api.alerts())


def test_it_goes_coarse_to_fine():
    assert spread(9, None) == [8, 0, 4, 6, 2, 7, 5, 3, 1]
    assert (spread(101, 5), spread(3, 50), spread(7, 1)) == ([100, 0, 50, 75, 25], [2, 0, 1], [6])


@pytest.mark.parametrize(("first_bad", "count"), [(5, 12), (98, 12), (37, 5)])
def test_a_step_near_an_end_or_among_few_points_is_narrowed(api, first_bad, count):
    played = Played(api)
    played.start(count=count)
    assert played.work(lambda n: steady(n) * (1.3 if n >= first_bad else 1))["state"] == "done"
    assert ranges(api) == [(f"c{first_bad - 1}", f"c{first_bad}")]
    assert len(played.measured) <= count + 8


def test_commits_that_do_not_build_are_passed_over_once(api):
    played = Played(api)
    played.start(count=12)
    ended = played.work(lambda n: None if n in (1, 49, 50) else steady(n) * (1.3 if n > 49 else 1))
    assert ranges(api) == [("c48", "c51")]
    assert (ended["state"], ended["progress"]["failed"]) == ("done", 3)
    assert len(played.measured) == len(set(played.measured))


def test_it_skips_what_is_measured_and_dates_points_by_commit(api, project, admin_client):
    played = Played(api)
    api.post_history([steady(number) for number in range(5)], first=6)
    played.start()
    ended = played.work(steady, commits=10)
    assert sorted(played.measured) == [1, 2, 3, 4, 5]
    assert ended["progress"] == {"measured": 5, "failed": 0, "skipped": 5, "left": 0}
    assert [point["commit"] for point in api.history()] == [f"c{n}" for n in range(1, 11)]
    chart = admin_client.get(f"/p/demo/series/{api.series()['id']}/chart.json").json()
    assert chart["times"][0] == "2025-01-01 01:00 UTC"


def test_it_yields_to_a_nightly_job_and_can_be_cancelled(api, mailoutbox):
    played = Played(api)
    api.send("subscriptions/", {"email": "sheriff@example.com"})
    played.start()
    played.work(steady, jobs=4)
    waiting = played.offer()
    assert api.get(played.path)["progress"] == {
        "measured": 3,
        "failed": 0,
        "skipped": 0,
        "left": 97,
    }
    (nightly,) = api.send(f"schedules/{played.schedule['id']}/run/")["jobs"]
    assert waiting < nightly == played.offer()
    assert api.send(f"{played.path}cancel/")["state"] == "cancelled"
    next_jobs.sweep()
    outbox.deliver()
    assert [job["id"] for job in api.list("jobs/?state=queued")] == [nightly]
    assert (len(api.history()), mailoutbox) == (3, [])


@pytest.mark.parametrize(
    ("cost", "branch", "cause"),
    [(lambda n: None, "main", "no build"), (steady, "work", "not a tracked branch")],
)
def test_one_that_can_measure_nothing_fails_soon_and_says_why(api, mailoutbox, cost, branch, cause):
    played = Played(api)
    api.send("subscriptions/", {"email": "sheriff@example.com"})
    played.start()
    ended = played.work(cost, branch=branch)
    outbox.deliver()
    assert ended["state"] == "failed" and cause in ended["error"] and len(played.measured) < 12
    assert [(m.subject, cause in m.body) for m in mailoutbox] == [
        ("[demo] Backfill of n failed", True)
    ]


def test_versions_take_their_place_before_the_nightly_runs(api):
    played = Played(api, {}, "cast")
    for _ in range(2):
        api.post_run(run(0, 1.0, suite="cast", commit={"id": "2.13.0+cpu"}, log=str(_)))
    played.start("2.13.0, 2.9.1 torch==2.12.0")
    assert played.work(None)["progress"]["skipped"] == 1
    played.start("2.10.0")
    played.work(None)
    versions = [point["commit"].removesuffix("+cpu") for point in api.history()]
    assert versions == ["2.9.1", "2.10.0", "2.12.0", "2.13.0", "2.13.0"]


@pytest.mark.parametrize(
    ("subject", "fields", "field"),
    [
        (GIT, {"range": "--all"}, "range"),
        (GIT, {"range": "a...b"}, "range"),
        (GIT, {"range": "a..b c"}, "range"),
        (GIT, {"count": 1001}, "count"),
        (GIT, {"schedule": 10**6}, "schedule"),
        ({}, {"range": "v1..main"}, "range"),
    ],
)
def test_a_bad_request_is_refused_by_its_field(api, subject, fields, field):
    asked = {"schedule": Played(api, subject, "cast").schedule["id"]} | fields
    answer = api.request("POST", "backfills/", asked)
    assert (answer.status_code, answer.json()["field"], api.list("jobs/")) == (400, field, [])
