"""The service's own tasks: analysis, mail, and the tick that makes up for any lost message."""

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
from perfdb.server import analysis_queue
from perfdb.server.attempts import attempt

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
        analysis_queue.quick.put(track_id)


@app.task(name=JUDGE, shared=False)
def judge() -> None:
    attempt(prove_candidates.sweep)


@app.task(name=DELIVER, shared=False)
def deliver() -> None:
    attempt(outbox.deliver)


@app.task(name=POST_TO_FORGES, shared=False)
def post_to_forges() -> None:
    forge_sender.in_background(lambda: attempt(forge_sender.send_due))


@app.task(name=PROVE, shared=False)
def prove() -> None:
    attempt(workflow.sweep)
    attempt(next_jobs.sweep)
    attempt(backlog.sweep)


@app.task(name=TICK, shared=False)
def tick() -> None:
    if all(attempt(sweep) for sweep in SWEEPS):
        touch_alive_file()


@after_task_publish.connect(sender=TICK)
def _beat_is_alive(**_: object) -> None:
    touch_alive_file()
