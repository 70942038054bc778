"""Turns the `mail_due` flags into events, so that mail which was waiting is still sent."""

from typing import Any

from django.db import migrations


def append_events(apps: Any, schema_editor: Any) -> None:
    alerts = apps.get_model("alerts", "Alert").objects
    notices = apps.get_model("jobs", "Notice").objects
    events = apps.get_model("events", "Event").objects
    for pk, project in alerts.filter(mail_due=True).values_list("id", "project"):
        events.create(project_id=project, type="alert.updated", data={"alert": pk})
    for pk, project in notices.filter(mail_due=True).values_list("id", "schedule__project"):
        events.create(project_id=project, type="schedule.missed", data={"notice": pk})
    emailed = apps.get_model("notify", "Delivery").objects.exclude(sent_at=None, due_at=None)
    alerts.filter(pk__in=emailed.values("alert")).update(announced=True)


class Migration(migrations.Migration):
    dependencies = [
        ("notify", "0002_delivery"),
        ("alerts", "0005_plain_names_and_announced"),
        ("events", "0001_initial"),
    ]

    operations = [migrations.RunPython(append_events, migrations.RunPython.noop)]
