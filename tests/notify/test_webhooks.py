"""Webhooks, and the queue that each receiver has. Senders are threads, so the tests commit."""

import gzip
import io
import time
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone
from standardwebhooks import Webhook, WebhookVerificationError

from perfdb.events.log import append_event
from perfdb.jobs.models import Notice
from perfdb.maintenance.delete_project import delete_project
from perfdb.maintenance.export_project import export_project
from perfdb.maintenance.import_project import import_project
from perfdb.notify import receivers
from perfdb.notify.models import Delivery, Receiver, ReceiverSecrets
from perfdb.notify.outbox import deliver
from tests.support.receivers import deliver_all, retry_all
from tests.support.runs import Api, noisy

pytestmark = pytest.mark.usefixtures("transactional_db", "charted")


def connect(api, server, **fields):
    return api.send("channels/", {"kind": "webhook", "url": server.url} | fields)


def regress(api, **fields):
    api.post_history(noisy(100, 130, each=12), **fields)
    return f"alerts/{api.alerts()[0]['id']}/"


def recover(api):
    api.post_history(noisy(100, each=6), 25)


def send_test(api, channel):
    queued = api.send(f"channels/{channel['id']}/test/")
    deliver_all()
    return api.get(f"deliveries/{queued['id']}/")


def test_a_delivery_verifies_and_holds_the_alert_as_the_api_gives_it(api, serve):
    server = serve()
    verify = Webhook(connect(api, server)["secret"]).verify
    for step, event_type in ((regress, "alert.opened"), (recover, "alert.fixed")):
        step(api)
        deliver_all()
        request = server.taken.pop()
        event = verify(request.body, request.headers)
        assert event == {
            "type": event_type,
            "timestamp": event["timestamp"],
            "data": api.alerts()[0],
        }
        assert event["timestamp"].endswith("Z") and server.taken == []
    with pytest.raises(WebhookVerificationError):
        verify(request.body.replace(b"fixed", b"mixed"), request.headers)


def test_a_receiver_that_was_down_for_an_hour_gets_each_event_in_order(api, serve):
    down, up = serve(), serve()
    secret, _ = connect(api, down)["secret"], connect(api, up)
    down.status = 503
    path = regress(api)
    deliver_all()
    recover(api)
    retry_all()
    api.send(path, {"state": "open"}, "PATCH")
    retry_all()
    story = ["alert.opened", "alert.fixed", "alert.reopened"]
    assert up.types == story and len({each.headers["webhook-id"] for each in down.asked}) == 1

    hour = timedelta(hours=1)
    Delivery.objects.update(created_at=F("created_at") - hour, due_at=F("due_at") - hour)
    down.status = 204
    deliver_all()
    events = [Webhook(secret).verify(each.body, each.headers) for each in down.taken]
    assert [each["type"] for each in events] == story
    assert [each["data"]["state"] for each in events] == ["open", "fixed", "open"]
    assert down.taken[0].headers["webhook-id"] == down.asked[0].headers["webhook-id"]


def test_receivers_that_hang_delay_neither_another_nor_mail(api, serve, mailoutbox):
    hanging, good = serve(), serve()
    hanging.may_answer.clear()
    for server in [hanging] * 6 + [good]:
        connect(api, server)
    api.send("subscriptions/", {"email": "ada@example.com"})
    regress(api)
    start = time.monotonic()
    deliver()
    deliver()
    assert good.was_asked.wait(10) and time.monotonic() - start < 10
    assert (len(mailoutbox), hanging.taken) == (1, [])
    hanging.may_answer.set()
    deliver_all()
    assert hanging.types == ["alert.opened"] * 6


def test_each_receiver_gets_what_its_filter_matches(api, project, serve):
    server = serve()
    filters = {
        "all": {},
        "name": {"pattern": "suite/bench"},
        "other name": {"pattern": "rnn"},
        "other environment": {"environment": "gpu*"},
        "large": {"min_size": 0.5},
        "paused": {"paused": True},
        "chosen": {"events": ["alert.acknowledged", "schedule.missed"]},
    }
    for name, fields in filters.items():
        connect(api, server, name=name, **fields)
    path = regress(api)
    api.post_history(noisy(1, 2, each=12), 101, "import=true", suite="imported")
    deliver_all()
    connect(api, server, name="late")
    api.send(path, {"state": "acknowledged", "comment": "Looking"}, "PATCH")
    recover(api)
    schedule = api.send("schedules/", {"name": "nightly", "suites": ["cast"]})
    notice = Notice.objects.create(schedule_id=schedule["id"], reason="No worker")
    append_event(project.pk, "schedule.missed", notice=notice.pk)
    deliver_all()
    sent = {
        each.name: [d.event_type for d in each.deliveries.exclude(sent_at=None).order_by("id")]
        for each in project.receivers.all()
    }
    assert {name: types for name, types in sent.items() if types} == {
        "all": ["alert.opened", "alert.fixed"],
        "name": ["alert.opened", "alert.fixed"],
        "chosen": ["alert.acknowledged", "schedule.missed"],
        "late": ["alert.fixed"],
    }


def test_an_alert_that_was_closed_before_anyone_heard_of_it_opens_when_it_is_reopened(api, serve):
    connect(api, server := serve())
    path = regress(api)
    api.send(path, {"state": "false_alarm"}, "PATCH")
    deliver_all()
    assert server.taken == []
    api.send(path, {"state": "open"}, "PATCH")
    deliver_all()
    assert server.types == ["alert.opened"]


def test_the_log_can_skip_and_retry_and_a_test_goes_past_the_queue(api, serve):
    channel = connect(api, server := serve())
    server.status = 500
    regress(api)
    recover(api)
    deliver_all()
    second, first = api.list(f"deliveries/?channel={channel['id']}")
    assert (first["state"], first["error"]) == ("retrying", "it answered 500")
    assert (second["state"], second["attempts"]) == ("waiting", 0)
    Delivery.objects.filter(pk=first["id"]).update(due_at=timezone.now() + timedelta(minutes=10))
    assert send_test(api, channel)["state"] == "given_up"

    server.status = 200
    assert send_test(api, channel)["state"] == "sent"
    for action in ("skip", "retry"):
        api.send(f"deliveries/{first['id']}/{action}/")
        deliver_all()
    assert server.types == ["channel.test", "alert.fixed", "alert.opened"]
    assert api.request("POST", f"deliveries/{first['id']}/retry/").status_code == 409


@pytest.mark.parametrize(
    ("status", "days", "state", "paused"),
    [(500, 4, "given_up", False), (413, 0, "given_up", False), (410, 0, "retrying", True)],
)
def test_some_failures_end_the_retries(api, serve, status, days, state, paused):
    connect(api, server := serve())
    server.status = 500
    regress(api)
    deliver_all()
    server.status = status
    Delivery.objects.update(created_at=timezone.now() - timedelta(days=days))
    retry_all()
    asked = len(server.asked)
    retry_all()
    assert (api.list("deliveries/")[0]["state"], len(server.asked)) == (state, asked)
    assert api.list("channels/")[0]["paused"] == paused


def test_errors_say_what_happened_and_no_secret_is_shown(api, serve, settings, monkeypatch, caplog):
    server, other = serve(), serve()
    channel = connect(api, server)
    server.status, server.extra_headers = 307, {"Location": other.url}
    assert "redirects are not followed" in send_test(api, channel)["error"] and other.asked == []
    server.drips = True
    with monkeypatch.context() as patch:
        patch.setattr(receivers, "MAX_SECONDS", 0.2)
        assert send_test(api, channel)["error"] == "no answer within 0.2 seconds"
    api.send(f"channels/{channel['id']}/", {"url": server.url.replace("http", "https")}, "PATCH")
    assert "TLS failed" in send_test(api, channel)["error"]
    settings.PERFDB_OUTBOUND_ALLOW = []
    assert "127.0.0.1 is not a public address" in send_test(api, channel)["error"]

    shown = str([api.list("channels/"), api.list("deliveries/"), caplog.text])
    assert "secret-path" not in shown and channel["secret"] not in shown


def test_a_new_secret_replaces_the_old(api, serve):
    channel = connect(api, server := serve())
    secret = api.send(f"channels/{channel['id']}/secret/")["secret"]
    send_test(api, channel)
    event = Webhook(secret).verify(server.taken[0].body, server.taken[0].headers)
    assert secret != channel["secret"] and event["data"]["channel"] == channel["id"]


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"url": "http://localhost:8000/"}, "url"),
        ({"url": "https://user@[::1]/"}, "url"),
        ({"url": "ftp://example.com/"}, "url"),
        ({"url": "https://example.com:port/"}, "url"),
        ({"url": "https://example.com/a b"}, "url"),
        ({"kind": "email"}, "kind"),
        ({"events": []}, "events"),
    ],
)
def test_a_wrong_channel_is_refused(api, fields, field):
    body = {"kind": "webhook", "url": "https://example.com/"} | fields
    assert api.request("POST", "channels/", body).json()["field"] == field
    assert api.list("channels/") == []


def test_an_export_has_no_secret_and_its_channels_wait_for_a_url(api, project, serve, make_token):
    channel = connect(api, server := serve(), pattern="b*")
    server.status = 500
    regress(api)
    deliver_all()
    exported = b"".join(export_project(project))
    for secret in ("secret-path", server.address, channel["secret"]):
        assert secret.encode() not in gzip.decompress(exported)
    delete_project(project)
    assert not (Receiver.objects.exists() or ReceiverSecrets.objects.exists())

    copy, notes = import_project(io.BytesIO(exported))
    assert "Channels that need their URL entered again: 1." in notes
    api, server.status = Api("demo", make_token(copy, "admin")), 200
    retry_all()
    (imported,) = api.list("channels/")
    assert (imported["pattern"], imported["destination"], server.taken) == ("b*", None, [])
    secret = api.send(f"channels/{imported['id']}/", {"url": server.url}, "PATCH")["secret"]
    deliver_all()
    (request,) = server.taken
    assert Webhook(secret).verify(request.body, request.headers)["type"] == "alert.opened"
