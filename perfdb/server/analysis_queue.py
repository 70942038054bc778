"""Analyses tracks on threads of their own, so that Celery's stay free for verdicts and mail.

Large analyses have one thread, so an import or a re-analysis holds up no new run of another track.
The queues are lost with the process, and the next sweep fills them again.
"""

import threading
from collections.abc import Callable

from django.db import close_old_connections

from perfdb.alerts import analysis
from perfdb.alerts.backfill import next_jobs
from perfdb.server.attempts import attempt

# An analysis of more results than this is large.
MAX_QUICK_RESULTS = 50_000


class TrackQueue:
    """First come, first served. A track that is waiting already keeps its place."""

    def __init__(self, name: str, work: Callable[[int], None], threads: int) -> None:
        self._work = work
        self._waiting: dict[int, None] = {}
        self._changed = threading.Condition()
        self._unstarted = [
            threading.Thread(target=self._serve, name=name, daemon=True) for _ in range(threads)
        ]

    def put(self, track_id: int) -> None:
        with self._changed:
            self._waiting[track_id] = None
            self._changed.notify()
            while self._unstarted:
                self._unstarted.pop().start()

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                del self._waiting[track_id := next(iter(self._waiting))]
            attempt(close_old_connections)
            attempt(self._work, track_id)


def _analyze_if_quick(track_id: int) -> None:
    results = analysis.pending_results(track_id)
    if results is not None:
        (large.put if results > MAX_QUICK_RESULTS else _analyze)(track_id)


def _analyze(track_id: int) -> None:
    # Runs that came meanwhile go to the back, as their own messages may have found it busy.
    if analysis.analyze_once(track_id):
        quick.put(track_id)
        next_jobs.sweep()


quick = TrackQueue("analysis", _analyze_if_quick, threads=2)
large = TrackQueue("large-analysis", _analyze, threads=1)
