"""Other uploads pause for a verdict, but never for long, and never with a lock that it may need."""

import threading
import time

import pytest
from django.db import connection

from perfdb.projects import priority
from tests.conftest import ON_SERVERS
from tests.support.runs import noisy, run


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(priority, "FREE_PAUSE_SECONDS", 600)


def start_work(project_id):
    """An event that is set once the work is past its pause."""
    done = threading.Event()

    def work():
        with priority.background_upload(project_id):
            priority.pause()
        done.set()

    threading.Thread(target=work, daemon=True).start()
    return done


@pytest.mark.parametrize("project_id", [1, 2])
def test_work_waits_until_the_verdict_is_given(patient, project_id):
    with priority.urgent(1):
        done = start_work(project_id)
        assert not done.wait(0.2)
    assert done.wait(60)


def test_work_that_holds_the_lock_pauses_only_for_other_projects(patient):
    locked, go, done = (threading.Event() for _ in range(3))

    def work():
        with priority.background(1):
            priority.before_lock()
            locked.set()
            go.wait()
            priority.pause()
        done.set()

    threading.Thread(target=work, daemon=True).start()
    locked.wait()
    with priority.urgent(2):
        go.set()
        assert not done.wait(0.2)
        with priority.urgent(1):
            assert done.wait(60)


def test_endless_verdicts_do_not_starve_it(monkeypatch):
    monkeypatch.setattr(priority, "FREE_PAUSE_SECONDS", 0.05)
    with priority.urgent(1):
        assert start_work(2).wait(60)


def test_candidates_and_their_comparisons_are_urgent_and_other_uploads_are_not(api):
    seen = set()

    def note(execute, sql, *rest):
        if '"results_run"' in sql:
            seen.add("urgent" if priority._urgent else "background")
        return execute(sql, *rest)

    def kinds(*request):
        seen.clear()
        with connection.execute_wrapper(note):
            return api.send(*request), set(seen)

    api.post_history(noisy(100))
    candidate, uploading = kinds("runs/", run(30, 100, base="c20"))
    assert uploading == kinds(f"runs/{candidate['id']}/comparison/", None, "GET")[1] == {"urgent"}
    assert kinds("runs/", run(21, 100))[1] == {"background"}
    assert kinds("runs/?import=true", run(31, 100, base="c20"))[1] == {"background"}


@pytest.mark.skipif(not ON_SERVERS, reason="SQLite takes one upload at a time")
def test_uploads_take_turns_but_do_not_wait_for_a_long_one(monkeypatch):
    monkeypatch.setattr(priority, "MAX_RUNNING", 1)
    monkeypatch.setattr(priority, "LONG_SECONDS", 0.5)
    with priority.background_upload(1):
        began = priority._uploads[0].began
        assert start_work(2).wait(60)
        assert time.monotonic() - began >= priority.LONG_SECONDS
