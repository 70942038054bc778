import pytest
from django.utils import timezone

from perfdb.jobs import dispatch
from perfdb.jobs.models import Job

RUN = {"suite": "cast", "environment": "forged", "entries": [{"name": "a", "wall_time": 1}]}


def add_worker(api, name, *gpus):
    devices = [{"id": "cpu", "kind": "cpu", "model": "Intel(R) Xeon(R) Gold 6148 CPU @ 2.40GHz"}]
    devices += [{"id": uuid, "kind": "cuda", "model": "NVIDIA H100"} for uuid in gpus]
    return api.send("workers/", {"name": name, "devices": devices})


@pytest.fixture
def queue(api):
    def jobs(suites=("cast",), device="cpu"):
        schedule = api.send("schedules/", {"name": device, "suites": suites, "device": device})
        return [f"jobs/{job}/" for job in api.send(f"schedules/{schedule['id']}/run/")["jobs"]]

    return jobs


def claim(api, job, worker):
    return api.request("POST", f"{job}claim/", {"worker": worker["id"]})


def let_leases_lapse():
    Job.objects.update(lease_ends_at=timezone.now())
    dispatch.sweep()


def test_an_environment_is_derived_once(api):
    assert add_worker(api, "host")["environment"] == "intel-xeon-gold-6148"
    assert add_worker(api, "host", "GPU-1")["environment"] == "intel-xeon-gold-6148"


def test_each_device_runs_one_job(api, queue):
    worker, no_gpu = add_worker(api, "gpus", "GPU-1", "GPU-2"), add_worker(api, "plain")
    jobs = queue(["cast", "rnn", "matmul"], "cuda")
    assert claim(api, jobs[0], no_gpu).status_code == 409
    first, second, third = (claim(api, job, worker) for job in jobs)
    assert [each.json()["device"]["id"] for each in (first, second)] == ["GPU-1", "GPU-2"]
    assert third.status_code == 409
    assert claim(api, queue()[0], worker).json()["device"]["id"] == "cpu"


def test_a_schedule_for_all_devices_uses_a_gpu_once_there_is_one(api, queue):
    add_worker(api, "gpu", "GPU-1")
    assert sorted(api.get(job)["device"] for job in queue(device="all")) == ["cpu", "cuda"]


def test_retries_are_bounded_and_their_logs_kept(api, queue):
    worker, (job,) = add_worker(api, "host"), queue()
    claim(api, job, worker)
    let_leases_lapse()
    for attempt in (2, 3):
        assert claim(api, job, worker).json()["attempt"] == attempt
        report = {
            "worker": worker["id"],
            "attempt": attempt,
            "error": "no",
            "log": f"log {attempt}",
        }
        api.send(f"{job}report/", report)
    assert api.get(job)["state"] == "failed"
    assert api.request("GET", f"{job}log/").text == "log 2\n--- attempt 3 ---\nlog 3"


def test_a_late_duplicate_is_harmless(api, queue):
    slow, quick, (job,) = add_worker(api, "slow"), add_worker(api, "quick"), queue()
    claim(api, job, slow)
    let_leases_lapse()
    claim(api, job, quick)
    assert (
        api.request("POST", f"{job}renew/", {"worker": slow["id"], "attempt": 1}).status_code == 409
    )
    api.send(f"{job}report/", {"worker": slow["id"], "attempt": 1, "error": "lost"})
    assert api.get(job)["state"] == "running"
    for worker, attempt in [(quick, 2), (quick, 2), (slow, 1)]:
        api.send(f"{job}report/", {"worker": worker["id"], "attempt": attempt, "runs": [RUN]})
    assert [run["environment"] for run in api.list("runs/")] == [quick["environment"]]


def test_a_job_that_was_never_claimed_takes_no_run(api, queue):
    worker, (job,) = add_worker(api, "host"), queue()
    report = {"worker": worker["id"], "attempt": 1, "runs": [RUN]}
    assert api.request("POST", f"{job}report/", report).status_code == 409
    assert api.list("runs/") == []
