"""Posts runs from eight clients while each part of the service is killed and restarted in turn.

    python -m benchmarks.drill [--embedded] [--outage SECONDS] [--rounds N]

Then it checks that nothing was lost, doubled or left waiting. It starts its own servers on
loopback, and exits with 1 if a check fails.
"""

import argparse
import contextlib
import re
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import httpx

from benchmarks.drill_clients import CASES, Uploader
from testbed.repos import Repo
from testbed.servers import Postgres, Redis, Smtp, wait_for
from testbed.service import Service

CLIENTS = 8
SUITE = {
    "perfdb.toml": '[suites.slow]\ncommand = "sh bench.sh {output}"',
    "bench.sh": """sleep 1; echo '{"entries": [{"name": "a", "wall_time": 1}]}' > "$1" """,
}


class Fault(NamedTuple):
    name: str
    stop: Callable
    restart: Callable
    outcome: str = "stored"
    """What every upload must get while it lasts."""


class Drill:
    def __init__(self, stack, folder, *, embedded):
        self.smtp, self.embedded = stack.enter_context(Smtp()), embedded
        variables = {"EMAIL_URL": self.smtp.url, "PERFDB_LEASE_SECONDS": "6"}
        if not embedded:
            self.postgres = stack.enter_context(Postgres(fsync=True))
            self.redis = stack.enter_context(Redis())
            variables |= {"DATABASE_URL": self.postgres.url(), "REDIS_URL": self.redis.url}
        self.service = service = stack.enter_context(Service(folder / "service", **variables))
        service.run("manage", "migrate")
        admin, self.upload, worker = service.new_project("drill", "admin", "upload", "worker")
        if embedded:
            service.start("up", "up", f"--port={service.port}", "--no-bench")
            service.wait_for_web()
        else:
            service.start_server(processes=2)
        service.start("worker", "worker", "--no-gpu", PERFDB_TOKEN=worker)
        self.api, repo = service.api("drill", admin), Repo(folder / "repo")
        repo.commit(SUITE)
        self.api.send("subscriptions/", {"email": "sheriff@example.com"})
        fields = {"name": "slow", "suites": ["slow"], "subject": repo.subject, "cron": "0 0 29 2 *"}
        self.schedule = self.api.send("schedules/", fields)["id"]
        self.clients, self.problems = [], []

    def faults(self):
        def process(title, name, outcome="stored"):
            kill, start = partial(self.service.kill, name), partial(self.service.start, name)
            return Fault(title, kill, start, outcome)

        def redis_gets(number):
            return lambda: self.redis.process.send_signal(number)

        worker = process("benchmark worker", "worker")
        mail = Fault("mail server", self.smtp.kill, self.smtp.start)
        if self.embedded:
            return [process("perfdb up, kill -9", "up", "no answer"), worker, mail]
        return [
            process("gunicorn", "web", "no answer"),
            process("analysis worker", "analysis"),
            worker,
            process("beat", "beat"),
            Fault("Redis, losing its data", self.redis.kill, self.redis.start),
            Fault("Redis, hanging", redis_gets(signal.SIGSTOP), redis_gets(signal.SIGCONT)),
            Fault("PostgreSQL", self.postgres.kill, self.postgres.start, "503"),
            mail,
        ]

    def run(self, outage, rounds, pause):
        api = partial(self.service.api, "drill", self.upload)
        self.clients = [Uploader(number, api(), pause) for number in range(CLIENTS)]
        for client in self.clients:
            client.start()
        print(f"{'down':24} {'uploads meanwhile':26} median  slowest  sweeping again")
        try:
            self.inject(Fault("nothing", lambda: None, lambda: None), outage)
            for fault in self.faults() * rounds:
                self.inject(fault, outage)
            for client in self.clients:
                client.finishing = True
            wait_for(lambda: not any(c.is_alive() for c in self.clients), "the clients", 300)
        finally:
            for client in self.clients:
                client.abandoned = True

    def inject(self, fault, outage):
        (job,) = self.api.send(f"schedules/{self.schedule}/run/")["jobs"]
        wait_for(lambda: self.api.get(f"jobs/{job}/").json()["attempts"], "a job to start")
        fault.stop()
        start = time.monotonic()
        time.sleep(outage)
        wait_for(lambda: all(self.attempts(start, [c]) for c in self.clients), "each client's try")
        attempts = self.attempts(start, self.clients)
        fault.restart()
        restarted = time.time()
        wait_for(lambda: self.gauge("last_tick_timestamp_seconds") > restarted, "a sweep")
        outcomes = Counter(attempt.outcome for attempt in attempts)
        self.expect(set(outcomes) == {fault.outcome}, f"{fault.name}: {dict(outcomes)}")
        seconds = [attempt.seconds for attempt in attempts]
        counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
        times = f"{statistics.median(seconds):4.2f} s  {max(seconds):5.2f} s"
        print(f"{fault.name:24} {counts:26} {times}  {time.time() - restarted:5.1f} s", flush=True)

    def attempts(self, since, clients):
        return [attempt for c in clients for attempt in list(c.attempts) if attempt.at > since]

    def gauge(self, name):
        """-1 while the service does not answer."""
        with contextlib.suppress(httpx.TransportError, TypeError):
            text = self.api.get(f"{self.service.url}/metrics").text
            return float(re.search(rf"(?m)^perfdb_{name} (.*)", text)[1])
        return -1

    def expect(self, holds, problem):
        if not holds:
            self.problems.append(problem)

    def caught_up(self):
        return not (
            any(self.gauge(name) for name in ("analysis_backlog", "mail_backlog"))
            or any(job["state"] in ("queued", "running") for job in self.api.list("jobs/"))
            or self.not_emailed()
        )

    def audit(self):
        with contextlib.suppress(TimeoutError):
            wait_for(self.caught_up, "the service to catch up", seconds=300)
        runs, jobs, alerts = (self.api.list(f"{name}/") for name in ("runs", "jobs", "alerts"))
        posted = sorted(pair for client in self.clients for pair in client.acknowledged.items())
        uploads = [run for run in runs if run["suite"] != "slow"]
        stored = sorted((run["commit"], run["id"]) for run in uploads)
        self.expect(stored == posted, f"{len(posted)} runs acknowledged, {len(stored)} stored")
        self.expect(all(run["result_count"] == CASES for run in uploads), "a run is incomplete")
        self.expect(all(run["analyzed"] for run in runs), "a run was not analysed")
        for client in self.clients:
            points = [series["points"] for series in self.api.list("series/", suite=client.suite)]
            self.expect(points == [len(client.acknowledged)] * CASES, f"{client.suite}: {points}")
        planted = Counter(commit for client in self.clients for commit in client.regressions())
        found = Counter(alert["first_bad"] for alert in alerts)
        self.expect(found == planted, f"alerts missing {planted - found}, extra {found - planted}")
        self.expect(not self.not_emailed(), f"alerts never emailed: {self.not_emailed()}")
        # A sender that dies between sending and noting it sends again, under the same Message-ID.
        emails = {message["Message-ID"] for message in self.smtp.messages}
        self.expect(len(emails) == len(alerts), f"{len(emails)} emails, {len(alerts)} alerts")
        states = Counter((job["state"], len(job["runs"])) for job in jobs)
        self.expect(set(states) == {("done", 1)}, f"jobs by state and runs: {dict(states)}")
        self.expect(len(runs) - len(uploads) == len(jobs), "a job's run was stored twice")
        outcomes = {attempt.outcome for attempt in self.attempts(0, self.clients)}
        self.expect(outcomes <= {"stored", "no answer", "503"}, f"uploads got {outcomes}")
        print(
            f"{len(posted)} runs acknowledged and {len(stored)} stored; {planted.total()} "
            f"regressions planted, {len(alerts)} alerts and {len(self.smtp.messages)} emails; "
            f"{states['done', 1]} of {len(jobs)} jobs done"
        )

    def not_emailed(self):
        mail = "".join(m.get_body(["plain"]).get_content() for m in list(self.smtp.messages))
        return [alert["id"] for alert in self.api.list("alerts/") if alert["url"] not in mail]


def run_drill(folder, *, embedded, outage, rounds, pause):
    """What went wrong, if anything."""
    with contextlib.ExitStack() as stack:
        drill = Drill(stack, folder, embedded=embedded)
        drill.run(outage, rounds, pause)
        drill.audit()
        return drill.problems


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--embedded", action="store_true", help="On SQLite, with `perfdb up`.")
    parser.add_argument("--outage", type=float, default=12, help="How long each part stays down.")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--pause", type=float, default=0.5, help="Between a client's uploads.")
    parser.add_argument("--folder", type=Path, help="For the processes' data and logs.")
    options = vars(parser.parse_args())
    # As Ctrl-C does, so that the servers are stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = options.pop("folder") or Path(tempfile.mkdtemp(prefix="perfdb-drill-"))
    print(f"The processes' logs are in {folder / 'service'}")
    problems = run_drill(folder, **options)
    print("\n".join(problems) or "Nothing was lost.")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
