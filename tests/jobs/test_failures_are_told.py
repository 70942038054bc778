from datetime import timedelta

import pytest
from django.utils import timezone

from perfdb.jobs import dispatch
from perfdb.jobs.models import Job
from perfdb.jobs.schedules import settle_slots

CPU = [{"id": "cpu", "kind": "cpu"}]


def add_worker(api, name="host", **fields):
    return api.send("workers/", {"name": name, "devices": CPU, **fields})["id"]


def add_schedule(api, suites=("cast",), **fields):
    made = api.send("schedules/", {"name": "n", "suites": suites, **fields})
    return f"schedules/{made['id']}/"


def work(api, job, worker, entry):
    attempt = {"worker": worker, "attempt": 1}
    api.send(f"jobs/{job}/claim/", attempt)
    run = {"suite": "cast", "entries": [{"name": "a", **entry}]}
    api.send(f"jobs/{job}/report/", attempt | {"runs": [run]})


def time_passes():
    Job.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    dispatch.sweep()
    settle_slots()


@pytest.mark.parametrize("entry", [{"error": "it broke"}, {"skipped": "it broke"}])
def test_a_job_with_no_result_fails_with_the_cause_and_a_notice(api, entry):
    worker, (job,) = add_worker(api), api.send(f"{add_schedule(api)}run/")["jobs"]
    work(api, job, worker, entry)
    settle_slots()
    assert api.get(f"jobs/{job}/")["state"] == "failed"
    assert "it broke" in api.list("notices/")[0]["reason"]


def test_a_card_that_is_not_offered_is_the_cause_in_the_notice(api):
    worker = add_worker(api, problems=["GPU 0 is not offered: the driver is too old"])
    on_cpu, _ = api.send(f"{add_schedule(api, device='all')}run/")["jobs"]
    work(api, on_cpu, worker, {"wall_time": 1})
    time_passes()
    assert "the driver is too old" in api.list("notices/")[0]["reason"]


def test_deleting_a_schedule_cancels_its_jobs_and_closes_its_notice(api):
    schedule = add_schedule(api)
    api.send(f"{schedule}run/")
    time_passes()
    (job,) = api.send(f"{schedule}run/")["jobs"]
    api.send(schedule, method="DELETE")
    assert api.get(f"jobs/{job}/")["state"] == "cancelled"
    assert [bool(notice["closed_at"]) for notice in api.list("notices/")] == [True]
    assert api.list("schedules/") == [] and add_schedule(api) != schedule


def test_a_schedule_with_no_environment_stays_where_it_first_ran(api):
    x86, arm = (add_worker(api, name, environment=name) for name in ("x86", "arm"))
    schedule = add_schedule(api, ["cast", "rnn"])
    first, second = api.send(f"{schedule}run/")["jobs"]
    work(api, first, x86, {"wall_time": 1})
    for job in [second, *api.send(f"{schedule}run/")["jobs"]]:
        assert api.request("POST", f"jobs/{job}/claim/", {"worker": arm}).status_code == 409
        assert api.get(f"jobs/{job}/")["environment"] == "x86"


def test_workers_that_come_and_go_raise_no_notice_and_do_not_pile_up(api):
    for name in ("pod-1", "pod-2", "pod-3"):
        api.send(f"workers/{add_worker(api, name, transient=True)}/leave/")
    assert [worker["name"] for worker in api.list("workers/")] == ["pod-3"]
    (job,) = api.send(f"{add_schedule(api)}run/")["jobs"]
    time_passes()
    assert (api.get(f"jobs/{job}/")["state"], api.list("notices/")) == ("queued", [])
