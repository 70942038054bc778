"""Thins what a project has chosen not to keep. No value of a history is ever touched.

Age counts from when the service received a thing. Each sweep does a bounded amount, in short
transactions, and leaves the rest to the next.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice, takewhile

from django.contrib.sessions.models import Session
from django.db.models import Q, QuerySet
from django.utils import timezone

from perfdb.events.models import Event
from perfdb.jobs.models import Job, JobOutput
from perfdb.maintenance.models import RetentionProgress
from perfdb.maintenance.short_locks import ShortLocks
from perfdb.maintenance.unused_revisions import delete_unused_revisions
from perfdb.notify.models import Delivery
from perfdb.projects.models import Project
from perfdb.results.assign_series import delete_unused_series
from perfdb.results.bulk import among, batched
from perfdb.results.models import Result, Run, RunDetail, RunValues
from perfdb.results.packing import pack_values, unpack_ids, unpack_values

MAX_RUNS = 200
MAX_RESULTS = 100_000
# In one hold of the project's lock.
RESULTS_AT_ONCE = 2_000
KEEP_EVENTS = timedelta(days=90)
MAX_EVENTS = 1000


def sweep() -> None:
    now = timezone.now()
    Session.objects.filter(expire_date__lt=now).delete()
    _delete_old_events(now - KEEP_EVENTS)
    steps = {
        "keep_candidates_days": _delete_candidates,
        "keep_samples_days": _drop_samples,
        "keep_logs_days": _drop_logs,
    }
    for setting, step in steps.items():
        for project in Project.objects.filter(**{f"{setting}__isnull": False}):
            step(project, now - timedelta(days=getattr(project, setting)))


def _delete_old_events(cutoff: datetime) -> None:
    """A project's deliveries stay, as they keep an alert from being emailed twice."""
    oldest = Event.objects.order_by("id").values("id")[:MAX_EVENTS]
    Event.objects.filter(pk__in=oldest, dispatched=True, created_at__lt=cutoff).delete()
    Delivery.objects.filter(project=None, created_at__lt=cutoff).delete()


def _delete_candidates(project: Project, cutoff: datetime) -> None:
    tracks = project.tracks.filter(branch="")
    old = Run.objects.filter(track__in=tracks, received_at__lt=cutoff)
    runs, locks = _limit_batch(old.order_by("id")), ShortLocks(project.pk)
    for run in runs:
        done = False
        while not done:
            with locks.take():
                # Its branch may have been tracked since, or its environment merged.
                still = project.runs.filter(pk=run.pk, track__branch="").first()
                done = still is None or _delete_part(still)
    if runs:
        delete_unused_revisions(project, locks)


def _delete_part(run: Run) -> bool:
    """Whether it is gone. A large run loses its results in parts, and is a whole run in between."""
    packed = RunValues.objects.filter(run=run)
    values = unpack_values(*packed.values_list("series_ids", "numbers").first() or (b"", b""))
    ids = list(values)[-RESULTS_AT_ONCE:]
    Result.objects.filter(among("series", ids), run=run).delete()
    delete_unused_series(run.track_id, ids)
    if left := dict(islice(values.items(), len(values) - len(ids))):
        packed.update(**pack_values(left))
        Run.objects.filter(pk=run.pk).update(result_count=len(left))
    else:
        run.delete()
    return not left


def _drop_samples(project: Project, cutoff: datetime) -> None:
    locks = ShortLocks(project.pk)
    for run in _unprocessed_runs(project, "samples", cutoff):
        for start in range(0, run.result_count or 1, RESULTS_AT_ONCE):
            with locks.take():
                ids = _series_ids(run)[start : start + RESULTS_AT_ONCE]
                results = Result.objects.filter(among("series", ids), run=run)
                results.filter(samples__isnull=False).update(samples=None)
                if start + RESULTS_AT_ONCE >= run.result_count:
                    RetentionProgress.objects.filter(pk=project.pk).update(samples=run.pk)


def _drop_logs(project: Project, cutoff: datetime) -> None:
    if ids := [run.pk for run in _unprocessed_runs(project, "logs", cutoff)]:
        RunDetail.objects.filter(among("run", ids)).exclude(log="").update(log="")
        RetentionProgress.objects.filter(pk=project.pk).update(logs=ids[-1])
    # What an experiment found is in the same row, and stays.
    ended = project.jobs.filter(ended_at__lt=cutoff).exclude(state__in=Job.LIVE)
    has_log = ~Q(log="", live_log="") | Q(trace__isnull=False)
    kept = JobOutput.objects.filter(has_log, job__in=ended)
    if jobs := list(kept.values_list("job", flat=True)[:MAX_RUNS]):
        JobOutput.objects.filter(among("job", jobs)).update(log="", live_log="", trace=None)


def _unprocessed_runs(project: Project, mark: str, cutoff: datetime) -> Iterator[Run]:
    done = getattr(RetentionProgress.objects.get_or_create(project=project)[0], mark)
    runs = _limit_batch(project.runs.filter(id__gt=done).order_by("id"))
    return takewhile(lambda run: run.received_at < cutoff, runs)


def _limit_batch(runs: QuerySet[Run]) -> list[Run]:
    return next(batched(runs[:MAX_RUNS], lambda run: run.result_count, MAX_RESULTS), [])


def _series_ids(run: Run) -> list[int]:
    packed = RunValues.objects.filter(run=run).values_list("series_ids", flat=True).first()
    return list(unpack_ids(packed or b"").tolist())
