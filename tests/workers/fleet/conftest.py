import pytest

from testbed.repos import Repo
from testbed.servers import wait_for

SCRIPT = """
    exec 9> {folder}/running; flock --nonblock 9 || touch {folder}/overlapped
    echo $$ >> {folder}/starts; echo under way >&2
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

    def overlapped(self):
        return (self.folder / "overlapped").exists()

    def release(self):
        (self.folder / "hold").unlink()


@pytest.fixture
def fleet(service, tmp_path):
    return Fleet(service, tmp_path)
