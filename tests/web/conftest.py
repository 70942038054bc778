from typing import NamedTuple
from urllib.parse import urlencode

import pytest
from django.contrib.auth.models import User
from django.core.cache import cache
from django.test import Client

from perfdb.jobs.backfills import start_backfill
from perfdb.jobs.credentials import save_credential
from perfdb.jobs.models import Schedule, Worker
from perfdb.jobs.schedules import run_now, save_schedule, settle_slots
from perfdb.projects.models import Member
from perfdb.results.models import Series
from tests.support.forges import stored_connection
from tests.support.runs import noisy, run

SYSTEM = {"hostname": "secret-host", "software": {"driver": "1"}}
FAILURE = {"error": "it broke on secret-host\nsecret-traceback"}


class Pages(NamedTuple):
    public: list[str]
    data: list[str]
    members: list[str]
    admins: list[str]

    @property
    def html(self):
        return [*self.public, *self.members, *self.admins]


@pytest.fixture(autouse=True)
def fresh_cache():
    cache.clear()


@pytest.fixture
def member(project):
    """Makes a member with a role, and gives a client that is signed in as them."""

    def make(role, name=None):
        name = name or role
        user = User.objects.create_user(name, f"{name}@example.com", "correct horse")
        Member.objects.create(project=project, user=user, role=role)
        client = Client()
        client.force_login(user)
        return client

    return make


@pytest.fixture
def admin(member):
    return member("admin")


@pytest.fixture
def regression(api):
    """The alert of a series that steps up by 30% at c21."""
    api.post_history(noisy(1.0, 1.3))
    (alert,) = api.alerts()
    return alert


@pytest.fixture
def furnish(api, project):
    """Fills the project with some of everything, and gives the paths of its pages.

    Called again with a larger `size`, it adds more of everything.
    """

    def fill(size=1, name="bench", **fields):
        fields = {"system": SYSTEM, "log": "a line of the log"} | fields
        for suite in range(size):
            names = [f"{name}{number or ''}" for number in range(2 * size)]
            where = fields | {"suite": f"{name[:20]}-{size}-{suite}"}
            history = [dict.fromkeys(names, value) for value in noisy(1.0, 1.3)]
            history[5][name] = FAILURE
            documents = [run(n, values, **where) for n, values in enumerate(history, 1)]
            for document in documents[20:]:
                document["system"] = SYSTEM | {"software": {"driver": "2"}, "own": "secret-path"}
                document["commit"]["author"] = "Committer <committer@example.com>"
            api.post_run(documents)
            values = dict.fromkeys(names[1:], 2.0) | {name: FAILURE, f"new {name}": 1.0}
            candidate = api.post_run(run(99, values, **where | {"branch": "work", "base": "c40"}))
            _add_fleet(project, f"{name[:20]}-{size}-{suite}")
        alert = project.alerts.filter(kind="regression", withdrawn=False).latest("rank")
        api.send(f"alerts/{alert.pk}/", {"comment": "ask committer@example.com"}, "PATCH")
        for place in ({"commit": "c21"}, {"time": "2025-01-01T09:30Z", "environment": "default"}):
            api.send("annotations/", {"text": f"{name[:400]} left secret-host"} | place)
        api.send("mappings/", {"kind": "domain", "name": f"d{size}.example.com", "role": "viewer"})
        api.send("rules/", {"pattern": name, "relative_floor": 0.01})
        api.send("subscriptions/", {"email": f"reader{size}@example.com"})
        api.send("exclusions/", {"run_ids": [project.runs.filter(commit="c2").latest("pk").pk]})
        series = Series.objects.filter(name=name, track=alert.worst.series.track).get().pk
        stored_connection(project, alert)
        panels = [
            {"kind": kind, "title": "On secret-host"} for kind in ("history", "grid", "scaling")
        ]
        api.send("dashboards/", {"title": f"{name[:100]} on secret-host", "panels": panels})
        return _pages(project, alert.pk, series, candidate["id"])

    return fill


def _add_fleet(project, name):
    worker = Worker.objects.create(project=project, name=f"secret-host-{name}", environment="cpu")
    subject = {"kind": "git", "location": "https://example.com/secret-repository"}
    schedule = save_schedule(Schedule(project=project, name=name, suites=["a"], subject=subject))
    run_now(schedule).jobs.update(state="failed", error="secret-error", worker=worker)
    project.repositories.create(suite=f"named-{name}", location=subject["location"])
    start_backfill(schedule, "secret-tag..main", 10)
    save_credential(project, f"https://example.com/{schedule.pk}", "", "secret-password")
    # With no URL, so that nothing is ever sent.
    channel = project.receivers.create(kind="webhook", name=name)
    failed = {"kind": "event", "subject": name, "error": "it answered 500"}
    channel.deliveries.create(project=project, channel="webhook", **failed)
    settle_slots()
    run_now(schedule)


def _pages(project, alert, series, candidate):
    tables = {
        "": ("trends", "movers"),
        "alerts/": ("",),
        f"alerts/{alert}/": ("",),
        "annotations/": ("",),
        "benchmarks/": ("",),
        f"series/{series}/": ("history", "changes"),
        "runs/": ("",),
        f"runs/{candidate}/": ("results", "failures"),
        f"runs/{candidate}/comparison/": ("rows", "failed", "missing", "new"),
        "compare/?before=c19&after=c30": ("rows",),
        "report/?period=all-time": ("moves", "improvements", "regressions"),
        "health/": ("",),
        "fleet/": ("jobs", "workers", "schedules"),
    }
    root = f"/p/{project.slug}/"
    downloads = [
        f"{root}{path}{'&' if '?' in path else '?'}format={kind}&table={table}"
        for path, names in tables.items()
        for table in names
        for kind in ("csv", "json")
    ]
    settings = [f"settings/{name}" for name in ("", "rules/", "exclusions/", "subscriptions/")]
    settings += ["settings/owners/"]
    settings.append(f"fleet/backfills/{project.backfills.first().pk}/")
    settings += ["settings/environments/", "settings/keys/"]
    admins = [
        "settings/delete/",
        "settings/members/",
        "settings/mappings/",
        "settings/tokens/",
        "settings/repositories/",
        "settings/credentials/",
        "settings/forge/",
        f"fleet/schedules/{project.schedules.first().pk}/backfill/",
        f"series/{series}/merge/",
        f"annotations/{project.annotations.first().pk}/",
    ]
    channel = project.receivers.first().pk
    ends = ("", "new/chat/", "new/webhook/", f"{channel}/", f"{channel}/edit/")
    admins += [f"settings/channels/{end}" for end in ends]
    admins += ["fleet/schedules/new/", f"fleet/schedules/{project.schedules.first().pk}/"]
    board = f"dashboards/{project.dashboards.latest('pk').pk}/"
    found = Series.objects.get(pk=series)
    benchmark = urlencode({"suite": found.track.suite, "name": found.name})
    charts = ["dashboards/", board, f"benchmark/?{benchmark}"]
    downloads += [f"{root}{board}?panel=1&format={kind}" for kind in ("csv", "points")]
    admins += [f"{board}settings/", "dashboards/panel/"]
    return Pages(
        [root + path for path in (*tables, *charts)],
        [*downloads, f"{root}series/{series}/chart.json", f"{root}badge.svg"],
        [root + path for path in (*settings, f"fleet/jobs/{project.jobs.first().pk}/")],
        [root + path for path in admins],
    )
