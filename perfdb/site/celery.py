"""The service's own tasks: analysis, mail, and the tick that makes up for any lost message."""

import logging
from collections.abc import Callable

from django.conf import settings

from perfdb.alerts import analysis
from perfdb.jobs import dispatch, schedules
from perfdb.notify import outbox
from perfdb.queues.apps import ANALYZE, DELIVER, TICK, make_app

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
    analysis.sweep,
    outbox.sweep,
]


@app.task(name=ANALYZE, shared=False)
def analyze(track_id: object) -> None:
    if type(track_id) is int:
        analysis.analyze_track(track_id)


@app.task(name=DELIVER, shared=False)
def deliver() -> None:
    outbox.deliver()


@app.task(name=TICK, shared=False)
def tick() -> None:
    for sweep in SWEEPS:
        try:
            sweep()
        except Exception:
            # One sweep's fault must not hold up the others.
            log.exception("%s.%s failed", sweep.__module__, sweep.__name__)
    # For health checks, as a Celery worker has no port to probe.
    (settings.PERFDB_DATA / "last-tick").touch()
