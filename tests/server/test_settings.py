import contextlib
import json
import logging
import logging.config
import secrets

import pytest
from django.db import connection
from django.urls import reverse

from perfdb.config.logs import logging_config
from perfdb.measure.errors import InvalidInput
from perfdb.server.email_settings import mail_settings
from testbed.service import Service
from tests.conftest import ON_SERVERS


def test_the_deployment_checks_find_nothing_in_production_settings(tmp_path):
    service = Service(
        tmp_path,
        PERFDB_URL="https://perf.example.com",
        PERFDB_SECRET_KEY=secrets.token_hex(32),
        EMAIL_URL="smtp+tls://user:password@127.0.0.1",
    )
    assert "no issues" in service.run("manage", "check", "--deploy", "--fail-level=WARNING")


@pytest.mark.parametrize(
    ("url", "port", "security", "user", "password"),
    [
        ("smtp://mail:1025", 1025, None, None, None),
        ("smtp://mail", 25, None, None, None),
        ("smtp+tls://me%40example.com:a+b%2F%23@mail", 587, "TLS", "me@example.com", "a+b/#"),
        ("smtp+ssl://me:123@mail", 465, "SSL", "me", "123"),
        ("smtps://me:x@mail:465", 465, "SSL", "me", "x"),
        ("smtps://me:x@mail:587", 587, "TLS", "me", "x"),
    ],
)
def test_each_form_of_the_mail_address(url, port, security, user, password):
    found = mail_settings(url)
    assert (found["EMAIL_HOST"], found["EMAIL_PORT"]) == ("mail", port)
    assert (found["EMAIL_HOST_USER"], found["EMAIL_HOST_PASSWORD"]) == (user, password)
    assert {way for way in ("TLS", "SSL") if found.get(f"EMAIL_USE_{way}")} == {security} - {None}


@pytest.mark.parametrize("url", ["mail.example.com", "smtp://me:hunter2/x@mail"])
def test_a_wrong_mail_address_is_named_without_its_password(url):
    with pytest.raises(InvalidInput, match="EMAIL_URL") as refusal:
        mail_settings(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("form", ["text", "json"])
def test_no_secret_reaches_the_log_even_in_a_traceback(form, monkeypatch):
    monkeypatch.setenv("PERFDB_LOG_FORMAT", form)
    config = logging_config()
    formatter = logging.config.DictConfigurator(config).configure_formatter(
        config["formatters"]["line"]
    )
    secret = "5ec2e7" * 8
    for text in [
        f"perfdb_{secret}",
        f"Authorization: Bearer {secret}",
        f"redis://:{secret}@redis:6379/0",
        f"https://me:a@{secret}@example.com/repo.git",
        f"host=db password={secret}",
        reverse("web:unsubscribe", args=[secret]),
        reverse("web:set-password", args=["MQ", secret]),
        reverse("web:confirm-address", args=[f"MQ:1a:{secret}"]),
    ]:
        failure = (OSError, OSError(f'at "{text}"'), None)
        record = logging.LogRecord("perfdb", 40, "", 0, "at %s here", (text,), failure)
        line = formatter.format(record)
        assert secret[6:] not in line and line.count("***") == 2 and " here" in line
        assert form == "text" or json.loads(line)["level"] == "ERROR"


@pytest.mark.skipif(not ON_SERVERS, reason="SQLite has no such settings")
@pytest.mark.parametrize(("options", "cost"), [("", "1.1"), ("-c random_page_cost=2", "2")])
def test_the_planner_is_tuned_unless_an_operator_has_done_so(db, options, cost):
    other = connection.copy()
    other.settings_dict["OPTIONS"]["options"] = options
    with contextlib.closing(other), other.cursor() as cursor:
        cursor.execute("SHOW random_page_cost")
        assert cursor.fetchone() == (cost,)
