"""Wherever the database fails, the answer is a 503 that says when to try again."""

import pytest
from django.db import OperationalError, connection
from django.test import Client

from perfdb.results import bulk
from perfdb.results.models import Run
from tests.conftest import ON_SERVERS
from tests.support.runs import run


def fail_each_query(request):
    """Repeat the request, failing its first query, then its second, and so on."""
    for allowed in range(200):
        seen = []

        def fail(execute, statement, *rest, allowed=allowed, seen=seen):
            seen.append(statement)
            if len(seen) > allowed:
                raise OperationalError("the connection is lost")
            return execute(statement, *rest)

        with connection.execute_wrapper(fail):
            response = request()
        if len(seen) <= allowed:
            assert allowed > 0
            return response
        assert (response.status_code, response.get("Retry-After")) == (503, "5"), seen[allowed]
    pytest.fail("the request never ended")


def test_in_each_query_of_an_upload(transactional_db, api):
    assert fail_each_query(lambda: api.request("POST", "runs/", run(1, 1.0))).status_code == 201
    assert Run.objects.count() == 1


def test_in_each_query_of_signing_in_and_of_a_session(transactional_db, project, admin_user):
    client = Client(raise_request_exception=False)
    form = {"username": "admin", "password": "password"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("perfdb.web.sign_in_limits.MAX_ATTEMPTS", {})
        assert fail_each_query(lambda: client.post("/sign-in/", form)).status_code == 302
    for path in ("/api/v1/projects/demo/runs/", "/p/demo/", "/readyz", "/metrics"):
        assert fail_each_query(lambda path=path: client.get(path)).status_code == 200


@pytest.mark.skipif(not ON_SERVERS, reason="only PostgreSQL is given raw cursors")
@pytest.mark.parametrize("place", ["cursor", "copy"])
def test_in_a_raw_cursor(transactional_db, api, monkeypatch, place):
    original = getattr(bulk.psycopg.Cursor, "execute" if place == "cursor" else "copy")

    def cut_off(cursor, *arguments, **options):
        if place == "copy" or options.get("binary"):
            cursor.connection.pgconn.exec_(b"SELECT pg_terminate_backend(pg_backend_pid())")
        return original(cursor, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(bulk.psycopg.Cursor, original.__name__, cut_off)
        response = api.request("POST", "runs/", run(1, 1.0))
    assert (response.status_code, response["Retry-After"]) == (503, "5")
    assert api.request("POST", "runs/", run(1, 1.0)).status_code == 201
