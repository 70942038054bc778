"""The service's own tasks: analysis, mail, and the tick that makes up for any lost message."""

import logging
from collections.abc import Callable

from celery.signals import after_task_publish
from django.conf import settings

from perfdb.alerts import analysis
from perfdb.alerts.backfill import next_jobs
from perfdb.alerts.proof import backlog, prove_candidates, workflow
from perfdb.config.data_folder import touch_alive_file
from perfdb.forges import queue as forge_queue
from perfdb.forges import sender as forge_sender
from perfdb.jobs import dispatch, schedules
from perfdb.maintenance import monitoring, retention
from perfdb.notify import outbox, weekly_reports
from perfdb.queues.celery_app import ANALYZE, DELIVER, JUDGE, POST_TO_FORGES, PROVE, TICK, make_app
from perfdb.results.growing_runs import close_quiet_runs
from perfdb.server.middleware import is_outage

log = logging.getLogger(__name__)

app = make_app("perfdb")
app.conf.beat_schedule = {
    "tick": {
        "task": TICK,
        "schedule": settings.PERFDB_TICK_SECONDS,
        # Ticks that piled up during an outage have nothing to add to the newest.
        "options": {"expires": max(settings.PERFDB_TICK_SECONDS, 30)},
    }
}

SWEEPS: list[Callable[[], None]] = [
    schedules.fire_due,
    dispatch.sweep,
    schedules.settle_slots,
    close_quiet_runs,
    analysis.sweep,
    prove_candidates.sweep,
    workflow.sweep,
    next_jobs.sweep,
    backlog.sweep,
    weekly_reports.sweep,
    outbox.sweep,
    forge_queue.sweep,
    monitoring.record_tick,
    retention.sweep,
]


@app.task(name=ANALYZE, shared=False)
def analyze(track_id: object) -> None:
    if type(track_id) is int:
        _attempt(analysis.analyze_track, track_id)
        _attempt(next_jobs.sweep)


@app.task(name=JUDGE, shared=False)
def judge() -> None:
    _attempt(prove_candidates.sweep)


@app.task(name=DELIVER, shared=False)
def deliver() -> None:
    _attempt(outbox.deliver)


@app.task(name=POST_TO_FORGES, shared=False)
def post_to_forges() -> None:
    forge_sender.in_background(lambda: _attempt(forge_sender.send_due))


@app.task(name=PROVE, shared=False)
def prove() -> None:
    _attempt(workflow.sweep)
    _attempt(next_jobs.sweep)
    _attempt(backlog.sweep)


@app.task(name=TICK, shared=False)
def tick() -> None:
    if all(_attempt(sweep) for sweep in SWEEPS):
        touch_alive_file()


def _attempt(work: Callable[..., None], *ids: int) -> bool:
    """False if the database is down. The next tick tries again whatever fails."""
    try:
        work(*ids)
    except Exception as error:
        if is_outage(error):
            return False
        # One sweep's fault must not hold up the others.
        log.exception("%s.%s failed", work.__module__, work.__name__)
    return True


@after_task_publish.connect(sender=TICK)
def _beat_is_alive(**_: object) -> None:
    touch_alive_file()
