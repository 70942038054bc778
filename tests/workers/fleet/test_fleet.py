"""Real workers, on a real broker, running a suite whose command the test holds and releases."""

import os
import signal

import psutil
import pytest

from testbed.repos import Repo
from testbed.servers import wait_for

SCRIPT = """
    echo $$ >> {folder}/starts
    while [ -e {folder}/hold ]; do sleep 0.1; done
    env > {folder}/variables
    echo '{{"entries": [{{"name": "a", "wall_time": 1}}]}}' > "$1"
"""


class Fleet:
    def __init__(self, service, folder):
        self.service, self.folder = service, folder
        self.repo = Repo(folder / "repo")
        config = '[suites.held]\ncommand = "sh bench.sh {output}"'
        self.repo.commit({"perfdb.toml": config, "bench.sh": SCRIPT.format(folder=folder)})
        service.variables |= {"PERFDB_LEASE_SECONDS": "4", "PERFDB_VISIBILITY_TIMEOUT": "1"}
        admin, self.token = service.new_project("demo", "admin", "worker")
        self.api = service.api("demo", admin)
        service.start_server()

    def add_worker(self, name, *flags):
        self.service.start(name, "worker", f"--name={name}", *flags, PERFDB_TOKEN=self.token)
        wait_for(lambda: name in [worker["name"] for worker in self.api.list("workers/")], name)

    def schedule(self, name="nightly", **fields):
        fields |= {"name": name, "suites": ["held"], "subject": self.repo.subject}
        return self.api.send("schedules/", fields)["id"]

    def queue(self, name="nightly", **fields):
        return self.api.send(f"schedules/{self.schedule(name, **fields)}/run/")["jobs"][0]

    def job(self, job_id):
        return self.api.get(f"jobs/{job_id}/").json()

    def wait_until_done(self, job_id):
        wait_for(lambda: self.job(job_id)["state"] == "done", "the job")
        return self.job(job_id)

    def starts(self):
        path = self.folder / "starts"
        return [int(pid) for pid in path.read_text().split()] if path.exists() else []

    def start_held(self, name="nightly"):
        """Queue a job, and return its id and its benchmark's once that is running."""
        (self.folder / "hold").touch()
        before = len(self.starts())
        job_id = self.queue(name)
        return job_id, wait_for(lambda: self.starts()[before:], "the benchmark to start")[0]

    def release(self):
        (self.folder / "hold").unlink()


@pytest.fixture
def fleet(service, tmp_path):
    return Fleet(service, tmp_path)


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


def test_a_job_longer_than_its_lease_and_the_visibility_timeout_runs_once(fleet):
    fleet.add_worker("first")
    fleet.add_worker("second")
    job_id, _ = fleet.start_held()
    leases = set()
    wait_for(lambda: leases.add(fleet.job(job_id)["lease_ends_at"]) or len(leases) > 18, "renewals")
    fleet.release()
    assert fleet.wait_until_done(job_id)["attempts"] == 1
    assert len(fleet.starts()) == len(fleet.api.list("runs/")) == 1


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
    fleet.api.send(f"jobs/{job_id}/cancel/")
    wait_for_end(benchmark)

    job_id, benchmark = fleet.start_held("again")
    os.kill(fleet.service.processes["only"].pid, signal.SIGTERM)
    wait_for_end(benchmark)
    wait_for(lambda: "shut down" in fleet.job(job_id)["error"], "the job to be handed back")
    assert (fleet.job(job_id)["state"], fleet.api.list("runs/")) == ("queued", [])
