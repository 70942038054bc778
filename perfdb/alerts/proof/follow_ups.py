"""Whether the service may still queue a job, which a draining worker waits to learn."""

from perfdb.jobs.models import Backfill, Job, Worker
from perfdb.results.models import CandidateVerdict


def more_may_follow(worker: Worker) -> bool:
    project = worker.project
    pending = [
        project.runs.filter(analyzed=False),
        project.tracks.filter(stale=True).exclude(branch=""),
        CandidateVerdict.objects.filter(project=project, stale=True),
        project.experiments.filter(settled=False).exclude(job__state__in=Job.LIVE),
        project.backfills.filter(state=Backfill.State.RUNNING).exclude(
            jobs__state=Job.State.QUEUED
        ),
        # An earlier process of this name died, and its job comes back when the lease ends.
        worker.jobs.filter(state=Job.State.RUNNING),
    ]
    return any(each.exists() for each in pending)
