"""Readiness, and gauges for Prometheus. They are read from the database, so every web process
gives the same answer, and they are totals that name no project, so anyone may see them."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Count, Min, Q, QuerySet
from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from perfdb.jobs.models import Job, Worker
from perfdb.maintenance.models import LastTick
from perfdb.notify.models import Delivery
from perfdb.notify.receivers import waiting_deliveries
from perfdb.results.models import Run

MISSED_TICKS = 5

_migrated = False


def record_tick() -> None:
    # Two ticks may both be the first, and a plain save would then insert twice.
    LastTick.objects.update_or_create(pk=1, defaults={"at": timezone.now()})


def last_tick() -> datetime | None:
    return LastTick.objects.values_list("at", flat=True).first()


def is_ticking() -> bool:
    at, longest = last_tick(), timedelta(seconds=MISSED_TICKS * settings.PERFDB_TICK_SECONDS)
    return at is not None and timezone.now() - at < longest


def is_migrated() -> bool:
    """Reading the migrations is slow, so a process stops asking once they have all been applied."""
    global _migrated
    if not _migrated:
        executor = MigrationExecutor(connection)
        _migrated = not executor.migration_plan(executor.loader.graph.leaf_nodes())
    return _migrated


class Gauges(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = timezone.now()
        # A digest that waits for its hour is no backlog.
        unsent = Q(due_at__lte=now) | Q(due_at__isnull=False, attempts__gt=0)
        queued, queue_age = _backlog(Job.objects.filter(state=Job.State.QUEUED), "created_at")
        runs, lag = _backlog(Run.objects.filter(analyzed=False), "received_at")
        messages, mail_age = _backlog(Delivery.objects.filter(unsent, receiver=None), "created_at")
        posts, post_age = _backlog(waiting_deliveries(), "created_at")
        seen = now - timedelta(seconds=settings.PERFDB_LEASE_SECONDS)
        online = Worker.objects.filter(last_seen_at__gt=seen, has_left=False).count()
        tick = last_tick()
        for name, value, meaning in [
            ("jobs_queued", queued, "Jobs that wait for a worker."),
            ("job_queue_age_seconds", queue_age, "The age of the oldest queued job."),
            ("jobs_running", Job.objects.filter(state=Job.State.RUNNING).count(), "Leased jobs."),
            ("analysis_backlog", runs, "Runs that wait for analysis."),
            ("analysis_lag_seconds", lag, "How long the oldest of them has waited."),
            ("mail_backlog", messages, "Messages that are due, or that failed and are retried."),
            ("mail_backlog_age_seconds", mail_age, "The age of the oldest of them."),
            ("channel_backlog", posts, "Deliveries that wait for a chat room or a webhook."),
            ("channel_backlog_age_seconds", post_age, "The age of the oldest of them."),
            ("workers_online", online, "Benchmark workers heard from within one lease."),
            (
                "workers_offline",
                Worker.objects.filter(transient=False, last_seen_at__lte=seen).count(),
                "The others, apart from those that come and go.",
            ),
            ("last_tick_timestamp_seconds", tick.timestamp() if tick else 0, "The last sweep."),
        ]:
            yield GaugeMetricFamily(f"perfdb_{name}", meaning, value)


def _backlog(rows: QuerySet[Any], since: str) -> tuple[int, float]:
    found = rows.aggregate(count=Count("pk"), oldest=Min(since))
    age = (timezone.now() - found["oldest"]).total_seconds() if found["oldest"] else 0
    return found["count"], max(age, 0)
