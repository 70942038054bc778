"""The service behind a real PgBouncer in transaction mode."""

import csv
import gzip
import re
from urllib.parse import urlsplit

import psycopg
import pytest

from testbed.releases import RELEASES, TOKEN, restore
from testbed.servers import PgBouncer, pgbouncer_program, wait_for
from tests.conftest import require
from tests.support.runs import noisy, run

SIGN_IN = """
from django.test import Client
client = Client()
client.force_login(User.objects.get(username="sheriff"))
print(client.cookies["sessionid"].value)
"""
AGE_AND_THIN = """
from datetime import timedelta
from django.db.models import F
Run.objects.update(received_at=F("received_at") - timedelta(days=2))
Project.objects.update(keep_candidates_days=1, keep_samples_days=1, keep_logs_days=1)
"""
CASES = 60
STARTED = "2025-06-01T23:30:00Z"


@pytest.fixture
def pooled(production, postgres):
    """With the first release's data, in a database whose time zone is not UTC."""
    require(pgbouncer_program(), "PgBouncer")
    direct = production.variables["DATABASE_URL"]
    restore(min(RELEASES.iterdir()), production)
    with psycopg.connect(direct, autocommit=True) as database:
        database.execute(f"ALTER DATABASE {database.info.dbname} SET timezone = 'Asia/Tokyo'")
    with PgBouncer(postgres) as pool:
        production.variables["DATABASE_URL"] = pool.url(direct)
        yield production


def downloads(api, alert, candidate):
    series, page = alert["changes"][0]["series"], urlsplit(alert["url"]).path
    tables = {
        "": ("trends", "movers"),
        "alerts/": ("",),
        page.removeprefix("/p/demo/"): ("",),
        "annotations/": ("",),
        "benchmarks/": ("",),
        f"series/{series}/": ("history", "changes"),
        "runs/": ("",),
        f"runs/{candidate}/": ("results", "failures"),
        f"runs/{candidate}/comparison/": ("rows",),
        "compare/?before=n19&after=n30": ("rows",),
        "report/?period=all-time": ("moves", "regressions"),
        "health/": ("",),
        "fleet/": ("jobs", "workers", "schedules"),
    }
    board = api.send("dashboards/", {"title": "All", "panels": [{"kind": "history", "q": "case"}]})
    yield f"dashboards/{board['id']}/?panel=1&format=csv"
    for path, names in tables.items():
        for name in names:
            yield f"{path}{'&' if '?' in path else '?'}format=csv&table={name}"


def test_everything_works_through_it(pooled, smtp, tmp_path):
    service, api = pooled, pooled.api("demo", TOKEN)
    service.run("manage", "migrate")
    service.start_server()

    def document(number, value, **fields):
        commit = {"id": f"n{number}", "parents": [f"n{number - 1}"], "time": STARTED}
        values = {f"case{case}": value for case in range(CASES)}
        return run(100 + number, values, suite="new", commit=commit, **fields)

    # One at a time, as psycopg would prepare a statement that it has seen five times.
    for number, value in enumerate(noisy(100, 130), 1):
        last = api.send("runs/", document(number, value, started_at=STARTED))["id"]
    wait_for(lambda: all(each["analyzed"] for each in api.list("runs/")), "the analysis")
    (alert,) = [each for each in api.list("alerts/") if each["first_bad"] == "n21"]
    wait_for(lambda: smtp.messages, "the email")
    assert api.get(f"runs/{last}/").json()["started_at"] == STARTED
    candidate = api.send("runs/", document(41, 200, branch="work", base="n40"))["id"]
    for _ in range(7):
        assert api.get(f"runs/{candidate}/comparison/").json()["verdict"] == "regression"

    signed_in = {"Cookie": f"sessionid={service.shell(SIGN_IN)}"}
    for path in downloads(api, alert, candidate):
        answer = api.get(f"{service.url}/p/demo/{path}", headers=signed_in)
        assert (answer.status_code, answer.headers["Content-Type"][:8]) == (200, "text/csv"), path
    rows = list(csv.DictReader(api.get("results.csv?suite=new").text.splitlines()))
    assert len(rows) == 40 * CASES

    (export := tmp_path / "export.jsonl.gz").write_bytes(api.get("export/").content)
    assert b'"end"' in gzip.decompress(export.read_bytes()).splitlines()[-1]
    imported = service.run("manage", "import_project", str(export), "--slug=copy")
    assert f"with {len(api.list('runs/'))} runs" in imported

    service.shell(AGE_AND_THIN)
    wait_for(lambda: api.get(f"runs/{candidate}/").status_code == 404, "retention")
    logs = "".join(service.log(name) for name in ("web", "analysis", "beat"))
    assert not re.findall(r".*(?:ERROR|unavailable).*", logs)
