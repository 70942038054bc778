"""Readiness, and gauges for Prometheus. They are read from the database, so every web process
gives the same answer, and they are totals that name no project, so anyone may see them."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.conf import settings
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from perfdb.jobs.models import Job, Worker
from perfdb.maintenance.models import LastTick
from perfdb.maintenance.queues import queues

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
        for queue in queues():
            depth, age = queue.measure()
            yield _gauge(queue.depth_name, depth, queue.meaning)
            yield _gauge(queue.age_name, age, "How long the oldest of them has waited.")
        running = Job.objects.filter(state=Job.State.RUNNING)
        yield _gauge("jobs_running", running.count(), "Leased jobs.")
        seen = timezone.now() - timedelta(seconds=settings.PERFDB_LEASE_SECONDS)
        online = Worker.objects.filter(last_seen_at__gt=seen, has_left=False).count()
        yield _gauge("workers_online", online, "Benchmark workers heard from within one lease.")
        offline = Worker.objects.filter(transient=False, last_seen_at__lte=seen).count()
        yield _gauge("workers_offline", offline, "The others, apart from those that come and go.")
        swept = tick.timestamp() if (tick := last_tick()) else 0
        yield _gauge("last_tick_timestamp_seconds", swept, "The last sweep.")


def _gauge(name: str, value: float, meaning: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"perfdb_{name}", meaning, value)
