"""A project whose worker the test plays."""

import msgspec
from django.core import mail

from perfdb.alerts.proof import backlog, workflow
from perfdb.measure.codec import convert
from perfdb.measure.experiments import ExperimentSpec
from perfdb.measure.worker_protocol import Lease
from perfdb.notify import outbox
from tests.support.experiments import CostRepo
from tests.support.runs import analyze
from workers.experiments.experiment_job import run_experiment


class Lab:
    """A project with a schedule, and a worker that this process plays through the API."""

    def __init__(self, api, folder):
        self.api, self.repo, self.cache, self.hours = api, CostRepo(folder), folder / "cache", 0
        self.worker = self.add_worker("secret-host")
        api.send("subscriptions/", {"email": "sheriff@example.com"})
        schedule = {"name": "nightly", "suites": ["costs"], "subject": self.repo.subject}
        self.schedule = api.send("schedules/", schedule)["id"]

    def add_worker(self, name):
        fields = {"name": name, "environment": "default", "devices": [{"id": "cpu", "kind": "cpu"}]}
        return self.api.send("workers/", fields)["id"]

    def queue_nightly(self):
        return self.api.send(f"schedules/{self.schedule}/run/")["jobs"][0]

    def claim(self, job, worker=None):
        return self.api.request("POST", f"jobs/{job}/claim/", {"worker": worker or self.worker})

    def report(self, job, worker=None, **fields):
        self.api.send(
            f"jobs/{job}/report/", {"worker": worker or self.worker, "attempt": 1, **fields}
        )

    def nights(self, commit, cost, count):
        job = self.queue_nightly()
        self.claim(job)
        self.report(job, runs=self.repo.runs(commit, cost, count, self.hours))
        self.hours += count
        analyze()

    def step(self, good, bad, after=150):
        self.nights(good, 100, 20)
        self.nights(bad, after, 5)

    def upload(self, commit, cost, count, query=""):
        """As CI would, with no worker."""
        answer = self.api.post_run(self.repo.runs(commit, cost, count, self.hours), query)
        self.hours += count
        return answer["id"]

    def allow(self, code):
        self.api.send(self.api.root, {"candidate_experiments": code}, "PATCH")

    def propose(self, cost):
        """A commit on a new branch of the repository."""
        self.repo.git("switch", "--quiet", "--create", "proposal")
        (head,) = self.repo.add(cost)
        self.repo.git("switch", "--quiet", "main")
        return head

    def sweep(self):
        workflow.sweep()
        backlog.sweep()

    def queued(self):
        return [each for each in self.api.list("experiments/") if each["state"] == "queued"]

    def work(self, worker=None):
        """Carry out the one queued experiment."""
        (experiment,) = self.queued()
        lease = convert(self.claim(experiment["job"], worker).json(), Lease)
        order = convert(lease.order, ExperimentSpec)
        finding, log = run_experiment(order, cache=self.cache, steps=lease.steps)
        self.report(lease.job, worker, finding=msgspec.to_builtins(finding), log=log)
        workflow.sweep()

    def alert(self):
        (alert,) = self.api.alerts()
        return self.api.get(f"alerts/{alert['id']}/")

    def mail(self):
        workflow.sweep()
        outbox.deliver()
        return mail.outbox
