"""Each kind of work that can wait, with how much of it does, and for how long."""

from typing import Any, NamedTuple

from django.db.models import Count, Expression, Min, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from perfdb.alerts.models import Alert, Experiment
from perfdb.events.models import Event
from perfdb.forges.models import ForgeTask
from perfdb.jobs.models import Backfill, Job
from perfdb.notify.models import Delivery
from perfdb.notify.receivers import waiting_deliveries
from perfdb.results.models import CandidateVerdict, Run, Track


class Queue(NamedTuple):
    depth_name: str
    age_name: str
    meaning: str
    rows: QuerySet[Any]
    since: str | Expression

    def measure(self) -> tuple[int, float]:
        """Its depth, and its oldest entry's age in seconds."""
        found = self.rows.aggregate(count=Count("pk"), oldest=Min(self.since))
        age = (timezone.now() - found["oldest"]).total_seconds() if found["oldest"] else 0
        return found["count"], max(age, 0)


def queues() -> list[Queue]:
    now = timezone.now()
    # A digest that waits for its hour is no backlog, nor is an issue that is looked at regularly.
    unsent = Q(due_at__lte=now) | Q(due_at__isnull=False, attempts__gt=0)
    unposted = Q(due_at__lte=now) | Q(due_at__isnull=False, waiting_since__isnull=False)
    return [
        Queue(
            "analysis_backlog",
            "analysis_lag_seconds",
            "Runs that wait for analysis.",
            Run.objects.filter(analyzed=False),
            "received_at",
        ),
        _backlog(
            "reanalysis",
            "Suites whose whole history waits to be analysed again.",
            Track.objects.filter(stale=True),
            "stale_since",
        ),
        _backlog(
            "verdict",
            "Candidates that wait to be judged, or judged again.",
            CandidateVerdict.objects.filter(stale=True),
            "stale_since",
        ),
        _backlog("event", "Events that are not yet turned into deliveries.", _new_events()),
        _backlog(
            "mail",
            "Messages that are due, or that failed and are retried.",
            Delivery.objects.filter(unsent, receiver=None),
        ),
        _backlog(
            "channel", "Deliveries that wait for a chat room or a webhook.", waiting_deliveries()
        ),
        _backlog(
            "forge",
            "Statuses, comments and issues that wait for a forge.",
            ForgeTask.objects.filter(unposted),
            Coalesce("waiting_since", "due_at"),
        ),
        Queue(
            "jobs_queued",
            "job_queue_age_seconds",
            "Jobs that wait for a worker.",
            Job.objects.filter(state=Job.State.QUEUED),
            "created_at",
        ),
        _backlog(
            "experiment",
            "Experiments that are queued, running or not yet judged.",
            Experiment.objects.filter(settled=False),
            "job__created_at",
        ),
        Queue(
            "backfills_running",
            "backfill_age_seconds",
            "Backfills that have not ended.",
            Backfill.objects.filter(state=Backfill.State.RUNNING),
            "created_at",
        ),
    ]


def _backlog(
    name: str, meaning: str, rows: QuerySet[Any], since: str | Expression = "created_at"
) -> Queue:
    return Queue(f"{name}_backlog", f"{name}_backlog_age_seconds", meaning, rows, since)


def _new_events() -> QuerySet[Event]:
    """Less those of an alert that waits for its experiment, which the outbox holds on purpose."""
    new = Event.objects.filter(dispatched=False)
    held = Alert.objects.filter(announce_at__gt=timezone.now()).values_list("id", flat=True)
    return new.exclude(pk__in=new.filter(data__alert__in=list(held)).values("id"))
