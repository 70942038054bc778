"""A stored experiment, for tests that need one and no worker."""

import msgspec
from django.utils import timezone

from perfdb.jobs.models import Job, JobOutput
from perfdb.measure.document import Commit
from perfdb.measure.experiments import Bisection, ExperimentOrder, Finding, Focus
from perfdb.measure.orders import Subject


def add_experiment(alert, location):
    series = alert.worst.series
    focus = [Focus(series.name, series.params, series.metric)]
    order = ExperimentOrder("bisect", "suite", Subject("git", location), "a", "b", focus)
    culprit = Commit("b", ["a"], author="Author <author@secret.example>")
    job = Job.objects.create(
        project=alert.project,
        kind="experiment",
        order=msgspec.to_builtins(order),
        state="done",
        expires_at=timezone.now(),
    )
    finding = Finding(bisection=Bisection("commit", [culprit], "it is worse than its parent"))
    JobOutput.objects.create(job=job, finding=msgspec.to_builtins(finding))
    runs = {"old_run": alert.last_good, "new_run": alert.first_bad}
    return alert.experiments.create(
        project=alert.project, job=job, goal="bisect", series=series, settled=True, **runs
    )
