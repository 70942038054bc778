from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("alerts", "0005_plain_names_and_announced"),
        ("notify", "0003_events_for_due_mail"),
    ]

    operations = [
        migrations.RemoveIndex("alert", "alert_mail"),
        migrations.RemoveField("alert", "mail_due"),
    ]
