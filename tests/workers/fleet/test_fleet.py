"""Real workers, on a real broker, running a suite whose command the test holds and releases."""

import os
import signal

import psutil
import pytest

from testbed.servers import wait_for


def wait_for_end(pid):
    def ended():
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(ended, "the benchmark to end", seconds=30)


def test_jobs_go_by_tag_and_a_gpu_job_waits_for_a_gpu(fleet):
    fleet.add_worker("plain", "--environment=plain", "--no-gpu")
    fleet.add_worker("tagged", "--environment=big", "--tag=big", "--no-gpu")
    gpu = fleet.queue("gpu", device="cuda")
    for job_id in [fleet.queue(name, tags=["big"]) for name in ("one", "two", "three")]:
        fleet.wait_until_done(job_id)
    assert [run["environment"] for run in fleet.api.list("runs/")] == ["big"] * 3
    assert fleet.job(gpu)["state"] == "queued"
    assert fleet.token not in (fleet.folder / "variables").read_text()


@pytest.mark.both_modes
def test_a_worker_killed_mid_job_leads_to_exactly_one_run(fleet):
    fleet.add_worker("first")
    job_id, benchmark = fleet.start_held()
    fleet.service.stop("first", signal.SIGKILL)
    wait_for_end(benchmark)
    fleet.release()
    fleet.add_worker("second")
    assert fleet.wait_until_done(job_id)["attempts"] == 2
    assert len(fleet.api.list("runs/")) == 1


def test_a_job_longer_than_its_lease_runs_once_and_keeps_its_host_to_itself(fleet):
    fleet.add_worker("first")
    fleet.add_worker("second")
    job_id, _ = fleet.start_held()
    waiting, leases = fleet.queue("other"), set()
    wait_for(lambda: leases.add(fleet.job(job_id)["lease_ends_at"]) or len(leases) > 18, "renewals")
    fleet.release()
    assert fleet.wait_until_done(job_id)["attempts"] == 1
    fleet.wait_until_done(waiting)
    assert len(fleet.starts()) == len(fleet.api.list("runs/")) == 2
    assert not fleet.overlapped()


def test_two_beats_fire_a_slot_once(fleet):
    fleet.service.start("second beat", "serve", "beat")
    fleet.service.start("second analysis", "serve", "analysis")
    fleet.schedule()
    fleet.add_worker("only")
    fleet.service.make_schedules_due()
    fleet.wait_until_done(wait_for(lambda: fleet.api.list("jobs/"), "the slot")[0]["id"])
    assert len(fleet.api.list("jobs/")) == len(fleet.starts()) == 1


def test_a_run_measured_while_the_api_is_down_outlasts_the_worker_and_is_posted(fleet):
    fleet.add_worker("only")
    job_id, _ = fleet.start_held()
    fleet.service.kill("web")
    fleet.release()
    pending = fleet.service.folder / "data" / "spool"
    wait_for(lambda: list(pending.glob("*/*.json")), "the report to be kept")
    fleet.service.kill("only")
    fleet.service.start("only")
    fleet.service.start("web")
    fleet.service.wait_for_web()
    fleet.wait_until_done(job_id)
    assert len(fleet.starts()) == len(fleet.api.list("runs/")) == 1


def test_no_benchmark_outlives_a_cancelled_job_or_a_stopped_worker(fleet):
    fleet.add_worker("only")
    job_id, benchmark = fleet.start_held()
    log = f"jobs/{job_id}/log/"
    wait_for(lambda: "under way" in fleet.api.get(log).text, "the log of the running job")
    cancelled, job_id = job_id, fleet.queue("again")
    fleet.api.send(f"jobs/{cancelled}/cancel/")
    benchmark = wait_for(lambda: fleet.starts()[1:], "the next job")[0]
    assert "under way" in fleet.api.get(log).text and not fleet.overlapped()

    os.kill(fleet.service.processes["only"].pid, signal.SIGTERM)
    wait_for_end(benchmark)
    wait_for(lambda: "shut down" in fleet.job(job_id)["error"], "the job to be handed back")
    assert (fleet.job(job_id)["state"], fleet.api.list("runs/")) == ("queued", [])


def test_two_projects_share_a_worker_in_turns_and_see_only_their_own(fleet):
    service = fleet.service
    other = service.api("other", *service.new_project("other", "admin"))
    token = service.run("manage", "share_worker", "big host", "demo", "other")
    body = {"suites": ["held"], "subject": fleet.repo.subject}
    busy, modest = [fleet.queue(f"busy {number}") for number in range(8)], []
    for number in range(2):
        schedule = other.send("schedules/", body | {"name": f"modest {number}"})
        modest += other.send(f"schedules/{schedule['id']}/run/")["jobs"]

    service.run("worker", "--drain", PERFDB_TOKEN=token)

    jobs = sorted(fleet.api.list("jobs/") + other.list("jobs/"), key=lambda job: job["started_at"])
    assert [job["state"] for job in jobs] == ["done"] * 10 and not fleet.overlapped()
    order = [job["id"] for job in jobs]
    assert modest[0] in order[:2] and order[-1] in busy
    assert "under way" in other.get(f"jobs/{modest[0]}/log/").text
    assert other.get(f"jobs/{busy[0]}/log/").status_code == 404
    assert other.get(f"{service.url}/api/v1/projects/demo/jobs/{busy[0]}/log/").status_code == 404
    assert fleet.api.get(f"jobs/{modest[0]}/log/").status_code == 404
