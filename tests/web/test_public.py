"""A marker in every free-text field, and every route and download walked while signed out."""

import re

import msgspec
import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve, reverse

from perfdb.alerts.models import Alert
from perfdb.api import tracker_urls
from perfdb.jobs.models import Job, JobOutput, Notice, Worker
from perfdb.measure.document import Commit
from perfdb.measure.experiments import Bisection, ExperimentRow, Finding, OpChange
from perfdb.projects.access import find_access
from perfdb.projects.models import Project
from perfdb.results.public_fields import visible
from perfdb.results.redaction import public_text
from tests.support.experiments import add_experiment
from tests.support.profiles import made_up_profile
from tests.support.runs import analyze, noisy, run

# The hosts of a run and of a worker, an address, a private IP, and a log after the first line.
NAMES = "on LEAK-run.corp.lan, leak-worker_2 and 10.1.2.3 by <ann@leak.example>"
TEXT = f"seen {NAMES}\nleak-log"
LEAK = re.compile(r"leak|corp\.lan|10\.1\.2\.3", re.IGNORECASE)

NOT_JSON = ("chart", "runs-test", "results", "report-markdown")
TABLES = {
    "overview": ("trends", "movers"),
    "alerts": ("",),
    "alert": ("",),
    "annotations": ("",),
    "alert-flame-graph": ("",),
    "benchmarks": ("",),
    "series": ("history", "changes"),
    "runs": ("",),
    "run": ("results", "failures"),
    "comparison": ("rows", "failed", "missing", "new", "skipped"),
    "compare": ("rows", "failed", "skipped"),
    "report": ("moves", "improvements", "regressions"),
    "health": ("",),
    "fleet": ("jobs", "workers", "schedules"),
}
# Every route that gives a signed-out visitor a 200. A new one fails the walk until it is added.
OPEN_ROUTES = {
    *(f"web:{name}" for name in (*TABLES, "badge", "chart-data", "trend-png", "trend-svg")),
    *("api:annotations-list", "api:annotations-detail", "api:results"),
    *(f"api:{kind}-{name}" for kind in ("alerts", "experiments") for name in ("list", "detail")),
    *(f"api:runs-{name}" for name in ("list", "detail", "comparison", "document", "test-results")),
    "api:alerts-changes",
    *(f"api:series-{name}" for name in ("list", "detail", "changes", "history")),
    *("api:chart-png", "api:chart-svg", "api:compare", "api:projects-list", "api:projects-detail"),
    *(
        f"web:{name}"
        for name in ("plain-overview", "dashboards", "dashboard", "benchmark", "chart")
    ),
    *("api:dashboards-list", "api:dashboards-detail"),
    *("api:compare-sides", "api:report", "api:report-markdown", "api:health", "api:tags-list"),
    *("web:projects", "web:sign-in", "web:reset-password", "web:set-password"),
    *("account_login", "account_reset_password_from_key"),
    *("api:schema", "api:docs", "healthz", "readyz", "metrics"),
}


def routes(resolver=None, prefix="", arguments=()):
    """Each route's name, and the names of its arguments."""
    for each in (resolver or get_resolver()).url_patterns:
        names = (*arguments, *each.pattern.regex.groupindex)
        if isinstance(each, URLResolver):
            yield from routes(each, f"{each.namespace}:" if each.namespace else prefix, names)
        # Other trackers' routes only take uploads.
        elif "rest" not in names and each not in tracker_urls.urlpatterns:
            yield prefix + each.name, names


def marked_run(number, value, **fields):
    line = "seen on leak-run by ann@leak.example"
    system = {
        "hostname": "leak-run.corp.lan",
        "platform": {"node": "leak-unknown", "uname": "leak-unknown", "release": line},
        "cpu": {"model": f"Xeon {line}", "cores": 8, "owner": f"leak-{value > 1.1}"},
        "gpus": [{"model": "H100", "uuid": "leak-unknown", "address": "leak-unknown"}],
        "software": {"driver": f"{value > 1.1} {line}", "leak-run": "1", "host": "leak-unknown"},
        "readings": {"peer": "leak-unknown", "load": 0.5},
        "variables": {"CI_RUNNER": "leak-unknown"},
        "leak-section": {"a": value > 1.1},
    }
    case = {
        "wall_time": value,
        "extras": {"elements": 64, "peer": "leak-unknown", "deep": {"a": [TEXT]}, NAMES: 1},
        "warnings": [TEXT],
        "profile": [{"op": NAMES, "count": 1, "self_time": 1, "source": TEXT}],
    }
    broken = value > 1.1
    entries = {
        "bench": case,
        "fails": {"error": TEXT} if broken else 1.0,
        "skips": {"skipped": TEXT} if broken else 1.0,
        "half": {"metrics": [{"name": "m", **({"error": TEXT} if broken else {"value": 1})}]},
    }
    document = run(number, entries, system=system, log="leak-log", **fields)
    document["commit"] |= {"author": f"Ann {NAMES}", "message": TEXT}
    return document


@pytest.fixture
def ids(api, project):
    """Fills a public project, and gives the ids to walk by the first word of a route's name."""
    Project.objects.update(public=True)
    history = [marked_run(n, value) for n, value in enumerate(noisy(1.0, 1.3, each=12), 1)]
    runs = api.post_run(history)["runs"]
    candidate = api.post_run(marked_run(99, 2.0, branch="work", base="c10"))["id"]
    api.send(f"runs/{candidate}/accept/", {"reason": NAMES})
    api.send("exclusions/", {"run_ids": [runs[0]["id"]], "reason": "leak-unknown"})
    api.send("rules/", {"pattern": "half*", "mute": True, "reason": NAMES})
    api.send("tags/", {"name": "v1", "commit": "c10"})
    api.send("subscriptions/", {"email": "ann@leak.example"})
    note = api.send("annotations/", {"text": NAMES, "commit": "c13"})["id"]
    project.annotations.update(actor="ann@leak.example")
    analyze()
    alert = Alert.objects.get(kind="regression", withdrawn=False)
    User.objects.create_superuser("ann@leak.example")
    triage = {"assignee": "ann@leak.example", "link": "https://leak-run.corp.lan/1"}
    api.send(f"alerts/{alert.pk}/", triage | {"comment": f"one\ntwo {NAMES}"}, "PATCH")
    alert.trail.update(actor="ann@leak.example")

    device = {"id": "leak-unknown", "kind": "cpu", "model": "Xeon"}
    worker = {"name": "leak-worker", "hostname": "leak-box", "tags": ["leak-tag"]}
    api.send("workers/", worker | {"devices": [device]})
    subject = {"kind": "git", "location": "https://leak.example/repository", "ref": "leak-ref"}
    fields = {"name": "nightly", "suites": ["a"], "tags": ["leak-tag"], "subject": subject}
    schedule = api.send("schedules/", fields)["id"]
    api.send(f"schedules/{schedule}/run/")
    Notice.objects.create(schedule_id=schedule, reason="leak-unknown")
    experiment = add_experiment(alert, "leak-unknown")
    row = ExperimentRow("bench", {}, "wall_time", "inconclusive", TEXT)
    culprit = Commit("b", ["a"], author=NAMES, message=TEXT)
    ops = [OpChange(NAMES, 1, 2, 1, 2, TEXT)]
    finding = Finding([row], Bisection("commit", [culprit], TEXT, row), ops, problem=TEXT)
    finding.profile = made_up_profile(TEXT, TEXT, "leak-code")
    finding.profile.note = TEXT
    JobOutput.objects.update(finding=msgspec.to_builtins(finding), log="leak-log")
    Job.objects.update(error="leak-unknown", worker=Worker.objects.get())
    alert.experiments.update(reason=TEXT, actor="ann@leak.example")
    Alert.objects.update(proof_reason=TEXT)
    series = [each["id"] for each in api.list("series/")]
    panels = [{"kind": "history", "title": NAMES}, {"kind": "grid", "q": NAMES, "name": NAMES}]
    panels.append({"kind": "scaling", "x": NAMES, "suite": NAMES, "params": [f"on={NAMES}"]})
    dashboard = api.send("dashboards/", {"title": NAMES, "panels": panels})["id"]
    return {
        "alert": list(Alert.objects.values_list("pk", flat=True)),
        "run": [runs[0]["id"], runs[12]["id"], candidate],
        "comparison": [runs[12]["id"], candidate],
        "series": series,
        "dashboard": [dashboard],
        "chart": series[:2],
        "experiment": [experiment.pk],
        "annotation": [note],
        "trend": [alert.first_bad.track_id],
        "job": [experiment.job_id],
    }


def addresses(name, arguments, ids):
    page = name.rpartition(":")[2]
    kind = page.partition("-")[0]
    for pk in ids.get(kind, ids.get(kind[:-1], [1])) if "pk" in arguments else [None]:
        values = {"slug": "demo", "pk": pk}
        path = reverse(name, kwargs={each: values.get(each, "x") for each in arguments})
        path += "?before=c10&after=c20&" if page == "compare" else "?"
        path += "suite=suite&name=bench&" if page == "benchmark" else ""
        path += "period=all-time&" if page.startswith("report") else ""
        yield path
        for panel in (1, 2, 3) if page == "dashboard" else ():
            yield from (f"{path}panel={panel}&format={kind}" for kind in ("csv", "svg", "points"))
        for table in TABLES.get(page, ()) if name.startswith("web:") else ():
            yield from (f"{path}format={kind}&table={table}" for kind in ("csv", "json"))


def test_no_route_or_download_gives_the_public_a_marker(api, ids):
    answered, public = set(), Client()
    for name, arguments in routes():
        for path in addresses(name, arguments, ids):
            response = public.get(path)
            body = response.getvalue().decode(errors="replace")
            assert not (leak := LEAK.search(body)), (path, body[leak.start() - 80 :][:160])
            if response.status_code == 200:
                answered.add(name)
            elif "flame-graph" not in name:  # Only some alerts have one.
                assert name not in OPEN_ROUTES, path
    assert answered == OPEN_ROUTES


def hidden_fields(full, shown, name=""):
    if isinstance(full, dict) and name not in ("system", "extras"):
        return {each for key in full for each in hidden_fields(full[key], shown.get(key), key)}
    if isinstance(full, list) and len(full) == len(shown):
        pairs = zip(full, shown, strict=True)
        return {each for pair in pairs for each in hidden_fields(*pair, name)}
    return {name} if full and not shown else set()


def test_the_api_hides_nothing_else_from_the_public(api, ids):
    hidden = set()
    for name, arguments in routes():
        if name.startswith("api:") and name in OPEN_ROUTES and "slug" in arguments:
            for path in addresses(name, arguments, ids):
                if resolve(path.partition("?")[0]).url_name.startswith(NOT_JSON):
                    continue
                hidden |= hidden_fields(api.get(path), Client().get(path).json())
    # The assignee, the trail's text that names them, and the actors are nothing but addresses here.
    assert hidden == {"hostname", "log", "assignee", "actor", "text", "code"}
    document = Client().get(f"/api/v1/projects/demo/runs/{ids['run'][1]}/document/").json()
    (entry,) = [each for each in document["entries"] if each["name"] == "bench"]
    assert entry["extras"]["elements"] == 64
    assert entry["warnings"] == ["seen on [host], [host]_2 and [host] by"]
    assert document["system"]["cpu"] == {"model": "Xeon seen on [host] by", "cores": 8}


def test_a_public_page_reads_as_a_members_where_nothing_is_private(api, project, regression):
    Project.objects.update(public=True)
    series, last = api.series()["url"], api.list("runs/")[0]["url"]
    lists = [f"/p/demo/{name}" for name in ("", "alerts/", "benchmarks/", "runs/")]
    reader = Client(
        headers={"Authorization": f"Bearer {api.send('tokens/', {'scope': 'read'})['token']}"}
    )
    for path in (*lists, regression["url"], series, last, f"{last}comparison/"):
        for query in ("", "?format=json"):
            own, public = (
                client.get(path + query).getvalue().decode().rpartition("<main")[2].split()
                for client in (reader, Client())
            )
            assert [word.replace('"hostname":null', '"hostname":""') for word in public] == own


def test_a_field_that_is_not_listed_is_hidden(project):
    Project.objects.update(public=True)
    access = find_access(Client().get("/p/demo/").wsgi_request.user, "demo")
    shown = visible(access, {"suite": "cast", "novel": "text", "novels": ["text"], "count": 3})
    assert shown == {"suite": "cast", "novel": None, "novels": [], "count": 3}


@pytest.mark.parametrize(
    ("text", "host", "shown"),
    [
        ("on GPU-7.lan: died\nlog", "gpu-7", "on [host]: died"),
        ("on gpu-70 and gpu-7_rank0", "gpu-7.lan", "on gpu-70 and [host]_rank0"),
        ("10 of 10.0.0.5", "10.0.0.5", "10 of [host]"),
    ],
)
def test_a_host_is_found_in_any_spelling(text, host, shown):
    assert public_text(text, host) == shown
