"""Results are written before the project's lock is taken, and stay right whatever happens then."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, connections
from django.test.utils import CaptureQueriesContext

from perfdb.alerts.merge_and_archive import merge_series
from perfdb.results import ingest
from perfdb.results.models import Result, Run, Series
from tests.conftest import ON_SERVERS
from tests.support.runs import run

postgres_only = pytest.mark.skipif(not ON_SERVERS, reason="SQLite has one writer at a time")


def meanwhile(monkeypatch, work):
    """Do this once, after the next upload has written its results and before it has the lock."""
    take_lock = ingest.take_lock

    def late(project_id):
        monkeypatch.setattr(ingest, "take_lock", take_lock)
        if ON_SERVERS:
            with ThreadPoolExecutor(1) as other:
                other.submit(work).result()
                other.submit(connections.close_all)
        else:
            work()
        return take_lock(project_id)

    monkeypatch.setattr(ingest, "take_lock", late)


def stored():
    assert set(Result.objects.values_list("run", flat=True)) <= {r.pk for r in Run.objects.all()}
    rows = Result.objects.order_by("value")
    return list(rows.values_list("series__track__branch", "series__name", "value"))


@postgres_only
@pytest.mark.parametrize("cases", ["xy", "y"])
def test_an_upload_does_not_hold_the_lock_while_it_writes_its_results(api, cases):
    api.post_run(run(1, {"x": 1.0, "y": 1.0}))
    with CaptureQueriesContext(connection) as queries:
        api.send("runs/", run(2, dict.fromkeys(cases, 2.0)))
    steps = [w for q in queries for w in ("COPY", "FOR NO KEY UPDATE") if w in q["sql"]]
    assert steps == ["COPY", "FOR NO KEY UPDATE"]
    assert [point["value"] for point in api.history("y")] == [1, 2]


@postgres_only
def test_another_suite_goes_in_meanwhile(transactional_db, api, monkeypatch):
    api.post_run([run(1, {"a": 1.0}), run(1, {"b": 2.0}, suite="other")])
    meanwhile(monkeypatch, lambda: api.send("runs/", run(2, {"b": 3.0}, suite="other")))
    api.post_run(run(2, {"a": 4.0}))
    assert [row[1:] for row in stored()] == [("a", 1), ("b", 2), ("b", 3), ("a", 4)]


def test_results_follow_a_merge_that_came_meanwhile(transactional_db, api, monkeypatch):
    api.post_each([{"new": 1.0}, {"old": 2.0}])
    meanwhile(monkeypatch, lambda: merge_series(*Series.objects.order_by("-name")))
    api.post_run(run(3, {"old": 3.0}))
    assert stored() == [("main", "new", value) for value in (1, 2, 3)]


def test_results_follow_a_branch_that_is_no_longer_tracked(
    transactional_db, api, project, monkeypatch
):
    api.send("", {"tracked_branches": ["main", "next"]}, "PATCH")
    api.post_run(run(1, 1.0, branch="next"))
    only_main = type(project).objects.filter(pk=project.pk)
    meanwhile(monkeypatch, lambda: only_main.update(tracked_branches=["main"]))
    assert api.post_run(run(2, 2.0, branch="next"))["kind"] == "candidate"
    assert stored() == [("next", "bench", 1), ("", "bench", 2)]


def test_a_retry_leaves_no_results_behind(api):
    ids = [api.post_run(run(1, 1.0))["id"] for _ in range(2)]
    assert ids[0] == ids[1] and stored() == [("main", "bench", 1)]


def test_a_file_may_hold_known_and_new_suites(api):
    api.post_run(run(1, {"a": 1.0}))
    api.post_run([run(2, {"b": 2.0}, suite="new"), run(2, {"a": 3.0}), run(3, {"a": 4.0})])
    assert [row[1:] for row in stored()] == [("a", 1), ("b", 2), ("a", 3), ("a", 4)]
