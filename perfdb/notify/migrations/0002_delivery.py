from django.conf import settings
from django.db import migrations, models

import perfdb.notify.models


class Migration(migrations.Migration):
    dependencies = [
        ("notify", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveConstraint("message", "alert_told_once"),
        migrations.RemoveConstraint("message", "notice_told_once"),
        migrations.RenameModel("Message", "Delivery"),
        migrations.RenameField("delivery", "email", "address"),
        migrations.AlterField("delivery", "address", models.CharField(max_length=254)),
        migrations.AddField(
            "delivery", "channel", models.CharField(max_length=16, default="email")
        ),
        migrations.AddField(
            "delivery",
            "user",
            models.ForeignKey(
                settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+"
            ),
        ),
        migrations.AlterField(
            "delivery",
            "project",
            models.ForeignKey(
                "projects.project", models.CASCADE, null=True, related_name="deliveries"
            ),
        ),
        migrations.AlterField(
            "delivery",
            "alert",
            models.ForeignKey("alerts.alert", models.CASCADE, null=True, related_name="+"),
        ),
        migrations.AlterField(
            "delivery",
            "notice",
            models.ForeignKey("jobs.notice", models.CASCADE, null=True, related_name="+"),
        ),
        migrations.AlterField(
            "delivery",
            "message_id",
            models.CharField(max_length=255, default=perfdb.notify.models.new_message_id),
        ),
        migrations.AlterField(
            "delivery",
            "kind",
            models.CharField(
                max_length=16,
                choices=[
                    ("alert", "Alert"),
                    ("recovery", "Recovery"),
                    ("relapse", "Relapse"),
                    ("notice", "Notice"),
                    ("notice_closed", "Notice Closed"),
                    ("password", "Password"),
                ],
            ),
        ),
        migrations.AddConstraint(
            "delivery",
            models.UniqueConstraint(fields=("alert", "address", "kind"), name="alert_told_once"),
        ),
        migrations.AddConstraint(
            "delivery",
            models.UniqueConstraint(fields=("notice", "address", "kind"), name="notice_told_once"),
        ),
    ]
