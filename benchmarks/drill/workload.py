"""What the drill asks of the service: uploads, scheduled jobs, pull requests and backfills."""

from datetime import timedelta
from typing import NamedTuple

from benchmarks.drill.deployment import FAR, NEAR
from benchmarks.drill.uploaders import START, Uploader
from testbed.repos import Repo
from testbed.servers import wait_for

PAUSE_SECONDS = 0.5
BASE_RUNS = 20
BACKFILL_COMMITS = 2
FILES = {
    "perfdb.toml": """
        suites.slow.command = "sleep 1; sh bench.sh"
        suites.gated.command = "sh bench.sh"
        suites.past.command = "sh bench.sh"
    """,
    "bench.sh": """read cost < cost; echo '{"entries": [{"name": "a", "wall_time": '$cost'}]}'""",
    "cost": "100\n",
}


class PullRequest(NamedTuple):
    number: int
    commit: str
    run: int
    is_slower: bool


class Workload:
    def __init__(self, deployment, clients):
        self.deployment, self.api, self.first_clients = deployment, deployment.api, clients
        self.clients, self.pulls, self.backfills, self.accepted = [], [], {}, []
        self.repo = Repo(deployment.folder / "repo")
        self.base = self.repo.commit(FILES)
        self.schedules = {name: self._schedule("slow", name) for name in (NEAR, FAR)}
        self.past = self._schedule("past", FAR)
        self.api.send("", {"candidate_experiments": "branches"}, "PATCH")
        self.api.send("repositories/", {"suite": "gated", "location": str(self.repo.path)})
        self.api.send("runs/", [self._run(self.base, 100, hour) for hour in range(BASE_RUNS)])
        wait_for(lambda: len(self.api.list("workers/")) == 2, "the workers")

    def __enter__(self):
        for _ in range(self.first_clients):
            self.add_client()
        return self

    def __exit__(self, *_):
        for client in self.clients:
            client.abandoned = True

    def add_client(self):
        api = self.deployment.service.api("drill", self.deployment.upload)
        self.clients.append(Uploader(len(self.clients), api, PAUSE_SECONDS))
        self.clients[-1].start()

    def finish_uploads(self):
        for client in self.clients:
            client.finishing = True
        wait_for(lambda: not any(c.is_alive() for c in self.clients), "the clients", 300)

    def attempts(self, since, clients=None):
        return [a for c in clients or self.clients for a in list(c.attempts) if a.at > since]

    def occupy_workers(self, worker):
        """Returns with a job running on `worker`, and an experiment and a backfill under way."""
        (job,) = self.api.send(f"schedules/{self.schedules[worker]}/run/")["jobs"]
        wait_for(lambda: self.api.get(f"jobs/{job}/").json()["attempts"], "a job to start")
        gauges = self.deployment.gauges()
        if not gauges["backfills_running"]:
            self.start_backfill()
        if not (gauges["experiment_backlog"] or gauges["verdict_backlog"]):
            self.open_pull_request(is_slower=len(self.pulls) % 2 == 0)

    def start_backfill(self):
        commits = [self.repo.commit({}) for _ in range(BACKFILL_COMMITS + 1)]
        asked = {"schedule": self.past, "range": f"{commits[0]}..{commits[-1]}"}
        self.backfills[self.api.send("backfills/", asked)["id"]] = commits[1:]

    def open_pull_request(self, *, is_slower):
        """Its run looks slower either way, and only an experiment can tell."""
        number, forge = len(self.pulls) + 1, self.deployment.forge
        self.repo.git("switch", "--quiet", "--create", f"pull-{number}", self.base)
        commit = self.repo.commit({"cost": "130\n" if is_slower else "100\n"}, f"Pull {number}")
        self.repo.git("switch", "--quiet", "main")
        forge.add_commit(commit, self.base)
        forge.set_pull(number, commit)
        run = self._run(commit, 150, BASE_RUNS + number)
        run |= {"branch": f"pull-{number}", "base": self.base, "pull_request": number}
        self.pulls.append(PullRequest(number, commit, self.api.send("runs/", run)["id"], is_slower))

    def accept_an_alert(self):
        """One whose issue is open, so that the issue is told."""
        issue = next(each for each in self.api.list("issues/") if each["number"])
        self.accepted.append(issue["number"])
        self.api.send(f"alerts/{issue['alert']}/", {"state": "accepted"}, "PATCH")

    def _schedule(self, suite, environment):
        fields = {"name": f"{suite}-{environment}", "suites": [suite], "cron": "0 0 29 2 *"}
        fields |= {"subject": self.repo.subject, "environments": [environment]}
        return self.api.send("schedules/", fields)["id"]

    def _run(self, commit, cost, hour):
        return {
            "suite": "gated",
            "branch": "main",
            "commit": {"id": commit},
            "started_at": (START + timedelta(hours=hour)).isoformat(),
            "entries": [{"name": "a", "wall_time": cost}],
        }
