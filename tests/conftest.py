"""PERFDB_TEST_MODE=servers runs the tests on PostgreSQL and Redis; else on the embedded default."""

import os
import shutil
from ipaddress import ip_network
from pathlib import Path

import pytest

from testbed.servers import Postgres, Redis, Smtp, postgres_programs
from testbed.service import Service

ON_SERVERS = os.environ.get("PERFDB_TEST_MODE") == "servers"


def require(present, what):
    if not present and os.environ.get("CI"):
        pytest.fail(f"{what} is not installed, and CI may not skip a test for that")
    if not present:
        pytest.skip(f"{what} is not installed")


def pytest_collection_modifyitems(items):
    for item in items:
        if {"db", "transactional_db", "empty_service"} & set(item.fixturenames):
            item.add_marker(pytest.mark.database)
        if "chromium" in item.fixturenames:
            item.add_marker(pytest.mark.browser)
        if {"empty_service", "production"} & set(item.fixturenames):
            item.add_marker(pytest.mark.processes)


@pytest.fixture(scope="session")
def postgres():
    require(postgres_programs(), "PostgreSQL")
    with Postgres() as server:
        yield server


@pytest.fixture
def redis():
    require(shutil.which("redis-server"), "Redis")
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    require(program, "Chromium")
    return program


@pytest.fixture
def smtp():
    with Smtp() as server:
        yield server


@pytest.fixture
def mail(smtp, settings):
    """A real SMTP server, to which this process sends."""
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", smtp.port
    return smtp


@pytest.fixture(scope="session")
def oidc_server():
    from tests.support.sign_in import run_oidc_provider

    with run_oidc_provider() as provider:
        yield provider


@pytest.fixture
def oidc(oidc_server, settings):
    """A real OpenID Connect provider, set up as single sign-on and as GitLab."""
    oidc_server.register(settings)
    return oidc_server


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    from django.conf import settings

    if ON_SERVERS:
        settings.DATABASES["default"]["PORT"] = request.getfixturevalue("postgres").port


@pytest.fixture
def project(db):
    from perfdb.projects.models import Project
    from perfdb.results.models import Result

    # Django's flush between tests passes over a table that it does not manage.
    Result.objects.all().delete()
    return Project.objects.create(slug="demo")


@pytest.fixture
def make_token():
    from perfdb.projects.tokens import create_token

    return lambda project, scope: create_token(project, scope)[1]


@pytest.fixture
def api(project, make_token):
    """A client for the private project `demo`, with an admin token."""
    from tests.support.runs import Api

    return Api(project.slug, make_token(project, "admin"))


@pytest.fixture
def production(tmp_path, postgres, redis, smtp):
    """The service on PostgreSQL, Redis and SMTP. Nothing is migrated or started yet."""
    urls = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url, "EMAIL_URL": smtp.url}
    with Service(tmp_path / "service", **urls) as started:
        yield started


@pytest.fixture
def empty_service(request, tmp_path, smtp):
    """The service in the mode under test, likewise."""
    if ON_SERVERS:
        yield request.getfixturevalue("production")
    else:
        with Service(tmp_path / "service", EMAIL_URL=smtp.url) as started:
            yield started


@pytest.fixture(scope="session")
def migrated_template(request, tmp_path_factory):
    """A service that is migrated once and never started, so that tests can copy its database."""
    url = request.getfixturevalue("postgres").new_database() if ON_SERVERS else ""
    template = Service(tmp_path_factory.mktemp("template"), DATABASE_URL=url)
    template.run("manage", "migrate")
    return template


@pytest.fixture
def service(request, empty_service, migrated_template):
    """The service in the mode under test, with a migrated database. Nothing is started yet."""
    own, template = empty_service.variables, migrated_template.variables
    if ON_SERVERS:
        postgres = request.getfixturevalue("postgres")
        own["DATABASE_URL"] = postgres.new_database(template=template["DATABASE_URL"])
    else:
        Path(own["PERFDB_DATA"]).mkdir(mode=0o700)
        # With its write-ahead log, if one was left.
        for file in Path(template["PERFDB_DATA"]).glob("perfdb.sqlite3*"):
            shutil.copy(file, own["PERFDB_DATA"])
    return empty_service


@pytest.fixture
def charted(monkeypatch):
    """The titles of the charts in emails, which are not drawn, as that takes most of a test."""
    from perfdb.notify import emails

    titles = []
    monkeypatch.setattr(emails, "draw", lambda chart, _: titles.append(chart.title) or b"png")
    return titles


@pytest.fixture
def serve(settings, monkeypatch):
    """Starts HTTP servers on loopback. Channels may call those on 127.0.0.1."""
    from testbed.receivers import Server
    from tests.support.receivers import wait_for_senders

    settings.PERFDB_OUTBOUND_ALLOW = [ip_network("127.0.0.1/32")]
    monkeypatch.setenv("no_proxy", "*")
    servers = []
    yield lambda *host: servers.append(Server(*host)) or servers[-1]
    for server in servers:
        server.close()
    wait_for_senders()
