"""What the outbox does when a server refuses a message, or is down."""

import gzip
import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from perfdb.events.log import append_event
from perfdb.events.models import Event
from perfdb.jobs.models import Notice
from perfdb.maintenance import retention
from perfdb.maintenance.export_project import export_project
from perfdb.notify.models import Delivery
from perfdb.notify.outbox import deliver
from perfdb.projects.models import Member


@pytest.fixture
def notify(api, project):
    """Subscribes the addresses, and has a schedule miss its runs."""

    def miss_runs(*addresses):
        for address in addresses:
            api.send("subscriptions/", {"email": address})
        schedule = api.send("schedules/", {"name": "nightly", "suites": ["cast"]})
        notice = Notice.objects.create(schedule_id=schedule["id"], reason="No worker")
        append_event(project.pk, "schedule.missed", notice=notice.pk)
        return notice

    return miss_runs


@pytest.fixture
def user(db):
    return User.objects.create_user("ada", "ada@example.com", "correct horse")


def retry_now():
    Delivery.objects.exclude(due_at=None).update(due_at=timezone.now())
    deliver()


@pytest.mark.parametrize(
    ("stage", "answer", "retried"),
    [
        ("refuse_data", "554 5.7.1 Rejected as spam", 12),
        ("refuse_data", "421 4.3.0 Closing", 12),
        ("refuse_recipient", "450 4.2.0 Greylisted", 12),
        ("refuse_recipient", "550 5.1.1 No such user", 0),
    ],
)
def test_twelve_refused_messages_do_not_hold_up_a_good_one(notify, mail, stage, answer, retried):
    refused = [f"bad{number}@example.com" for number in range(12)]
    getattr(mail, stage).update(dict.fromkeys(refused, answer))
    notify(*refused, "good@example.com")
    deliver()
    assert [each["To"] for each in mail.messages] == ["good@example.com"]
    getattr(mail, stage).clear()
    retry_now()
    assert len(mail.messages) == 1 + retried


def test_a_server_that_is_down_is_tried_once_for_all_messages(notify, mail):
    mail.kill()
    notify("a@example.com", "b@example.com")
    deliver()
    assert sorted(each.attempts for each in Delivery.objects.all()) == [0, 1]
    assert all("ConnectionRefused" in each.error for each in Delivery.objects.all())


def test_a_reply_waits_for_the_start_of_its_thread(notify, project, mail):
    mail.refuse_data["a@example.com"] = "451 4.3.0 Try later"
    notice = notify("a@example.com")
    deliver()
    Notice.objects.update(closed_at=timezone.now())
    append_event(project.pk, "schedule.resumed", notice=notice.pk)
    mail.refuse_data.clear()
    deliver()
    retry_now()
    first, reply = mail.messages
    assert reply["In-Reply-To"] == first["Message-ID"]


def test_admins_see_failing_deliveries_and_members_only_theirs(notify, project, mail, client, user):
    mail.refuse_data["team@example.com"] = "554 5.7.1 Rejected as spam"
    notify("team@example.com")
    deliver()
    client.force_login(user)

    def shown():
        overview, settings = client.get("/p/demo/"), client.get("/p/demo/settings/subscriptions/")
        return "could not be sent" in overview.text, "Rejected as spam" in settings.text

    Member.objects.create(project=project, user=user, role="viewer")
    assert shown() == (False, False)
    Member.objects.update(role="admin")
    assert shown() == (True, True)
    mail.refuse_data.clear()
    retry_now()
    assert shown() == (False, False)


def test_password_mail_outlasts_an_outage_and_its_link_is_never_stored(project, mail, client, user):
    Member.objects.create(project=project, user=user, role="viewer")
    mail.kill()
    assert client.post("/password/reset/", {"email": user.email}).status_code == 302
    deliver()
    assert b"Refused" not in gzip.decompress(b"".join(export_project(project)))
    mail.start()
    retry_now()
    (message,) = mail.messages
    link = re.search(r"http\S+", message.get_content())[0]
    assert link.split("/")[-2] not in str(list(Delivery.objects.values()))
    assert client.get(link).status_code == 302


@pytest.mark.parametrize("change", [{"email": "other@example.com"}, {"is_active": False}])
def test_password_mail_is_dropped_if_the_account_changed_meanwhile(mail, client, user, change):
    client.post("/password/reset/", {"email": user.email})
    User.objects.update(**change)
    deliver()
    assert (mail.messages, Delivery.objects.count()) == ([], 0)


def test_verdicts_are_not_emailed_and_old_events_are_deleted(api, project, mail):
    api.send("subscriptions/", {"email": "a@example.com"})
    append_event(project.pk, "verdict.changed", run=1)
    deliver()
    waiting = append_event(project.pk, "verdict.changed", run=2)
    Event.objects.update(created_at=timezone.now() - timedelta(days=91))
    retention.sweep()
    assert (mail.messages, list(Event.objects.all())) == ([], [waiting])
