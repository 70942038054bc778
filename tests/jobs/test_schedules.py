from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone

from perfdb.jobs import dispatch, schedules
from perfdb.jobs.models import Job, Schedule, Slot
from perfdb.notify.outbox import deliver

GPU = [{"id": "GPU-1", "kind": "cuda", "model": "NVIDIA H100 80GB HBM3"}]


@pytest.mark.parametrize("cron", ["30 1 * * *", "30 2 * * *"])
@pytest.mark.parametrize("first_day", [(2026, 3, 6), (2026, 10, 30)])
def test_one_run_a_night_across_both_clock_changes(api, cron, first_day):
    zone = ZoneInfo("America/New_York")
    api.send("schedules/", {"name": "n", "suites": ["cast"], "cron": cron, "time_zone": zone.key})
    start = datetime(*first_day, tzinfo=UTC)
    Schedule.objects.update(next_due_at=schedules.next_due(Schedule.objects.get(), start))
    for tick in range(5 * 24 * 4):
        schedules.fire_due(start + timedelta(minutes=15 * tick))

    days = [slot.due_at.astimezone(zone).date() for slot in Slot.objects.order_by("due_at")]
    assert days == [start.date() + timedelta(days=day) for day in range(5)]


def test_after_an_outage_a_schedule_fires_once(api):
    api.send("schedules/", {"name": "n", "suites": ["cast", "rnn"], "environments": ["a", "b"]})
    for _ in range(2):
        schedules.fire_due(timezone.now() + timedelta(days=9))
    assert (Slot.objects.count(), Job.objects.count()) == (1, 4)


@pytest.mark.parametrize(
    ("fault", "field"),
    [
        ({"cron": "at night"}, "cron"),
        ({"cron": "0 0 31 2 *"}, "cron"),
        ({"time_zone": "../Mars"}, "time_zone"),
        ({"suites": ["kast"]}, "suites"),
        ({"suites": []}, "suites"),
        ({"subject": {"kind": "svn"}}, "subject.kind"),
        ({"subject": {"kind": "git", "location": "--upload-pack=x"}}, "subject.location"),
    ],
)
def test_a_bad_schedule_is_refused(api, fault, field):
    response = api.request("POST", "schedules/", {"name": "n", "suites": ["cast"]} | fault)
    assert (response.status_code, response.json()["field"]) == (400, field)


def test_a_gpu_host_that_is_down_for_three_nights_makes_one_notice(api, mail):
    api.send("subscriptions/", {"email": "sheriff@example.com"})
    worker = api.send("workers/", {"name": "gpu-7", "devices": GPU})
    assert worker["environment"] == "h100"
    schedule = api.send("schedules/", {"name": "n", "suites": ["cast", "rnn"], "device": "cuda"})

    def night(*, host_is_up):
        for job in api.send(f"schedules/{schedule['id']}/run/")["jobs"]:
            if host_is_up:
                api.send(f"jobs/{job}/claim/", {"worker": worker["id"]})
                entries = [{"name": f"{job % 2}-{n}", "wall_time": 1} for n in range(1000)]
                report = {"worker": worker["id"], "attempt": 1, "runs": [{"entries": entries}]}
                api.send(f"jobs/{job}/report/", report)
        Job.objects.update(expires_at=timezone.now())
        dispatch.sweep()
        schedules.settle_slots()
        deliver()

    night(host_is_up=True)
    for _ in range(3):
        night(host_is_up=False)
    (notice,) = api.list("notices/")
    assert (notice["missed_slots"], notice["closed_at"]) == (3, None)
    assert [message["Subject"] for message in mail.messages] == ["[demo] Missed runs: n"]

    night(host_is_up=True)
    assert api.list("notices/")[0]["closed_at"]
    assert [each["In-Reply-To"] for each in mail.messages[1:]] == [mail.messages[0]["Message-ID"]]
