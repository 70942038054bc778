"""A large analysis holds up no new run of another track."""

import threading

from perfdb.alerts import analysis
from perfdb.alerts.backfill import next_jobs
from perfdb.results.models import Track
from perfdb.results.reanalysis import reanalyze
from perfdb.server import analysis_queue
from testbed.servers import wait_for
from tests.support.runs import run


def test_an_analysis_is_as_large_as_the_results_that_it_takes_in(api):
    api.post_history([{"a": 1.0, "b": 1.0}] * 4)
    track_id = Track.objects.get().pk
    assert analysis.pending_results(track_id) is None
    api.send("runs/", run(5, {"a": 1.0}))
    assert analysis.pending_results(track_id) == 1
    reanalyze([track_id])
    assert analysis.pending_results(track_id) == 9


def test_a_new_run_is_analysed_while_imports_take_their_turns(monkeypatch):
    large, go_on, started = analysis_queue.MAX_QUICK_RESULTS + 1, threading.Event(), []
    pending = {1: large, 2: large, 3: large, 4: 10}

    def analyze_once(track_id):
        started.append(track_id)
        if pending.get(track_id) == large:
            go_on.wait()
        pending.pop(track_id, None)
        return True

    monkeypatch.setattr(analysis, "pending_results", pending.get)
    monkeypatch.setattr(analysis, "analyze_once", analyze_once)
    monkeypatch.setattr(next_jobs, "sweep", lambda: None)
    try:
        for track_id in list(pending):
            analysis_queue.quick.put(track_id)
        wait_for(lambda: 4 not in pending and len(started) > 1, "the new run's analysis")
        assert len(started) == 2
    finally:
        go_on.set()
    wait_for(lambda: not pending, "the imports' analysis")
