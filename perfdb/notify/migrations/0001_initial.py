import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import perfdb.notify.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("alerts", "0001_initial"),
        ("jobs", "0001_initial"),
        ("projects", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Subscription",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("email", models.EmailField(max_length=254)),
                (
                    "pattern",
                    models.CharField(
                        default="*", help_text="Series names, as in rules.", max_length=500
                    ),
                ),
                (
                    "min_size",
                    models.FloatField(
                        default=0,
                        help_text="A fraction: 0.05 is 5%.",
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "digest",
                    models.BooleanField(
                        default=False, help_text="One message a day, not one an alert."
                    ),
                ),
                (
                    "notices",
                    models.BooleanField(
                        default=True, help_text="Also when scheduled runs are missed."
                    ),
                ),
                (
                    "secret",
                    models.CharField(
                        default=perfdb.notify.models.new_secret, max_length=64, unique=True
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "member",
                    models.ForeignKey(
                        help_text="Whose it is. It ends with the membership.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="projects.member",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="subscriptions",
                        to="projects.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("email", models.EmailField(max_length=254)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("alert", "Alert"),
                            ("recovery", "Recovery"),
                            ("relapse", "Relapse"),
                            ("notice", "Notice"),
                            ("notice_closed", "Notice Closed"),
                        ],
                        max_length=16,
                    ),
                ),
                ("digest", models.BooleanField(default=False)),
                ("message_id", models.CharField(max_length=255)),
                ("reply_to_id", models.CharField(blank=True, max_length=255)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "due_at",
                    models.DateTimeField(help_text="Null once it is sent or given up.", null=True),
                ),
                ("attempts", models.IntegerField(default=0)),
                ("sent_at", models.DateTimeField(null=True)),
                ("error", models.TextField(blank=True)),
                (
                    "alert",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="alerts.alert",
                    ),
                ),
                (
                    "notice",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="jobs.notice",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="projects.project",
                    ),
                ),
                (
                    "subscription",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="notify.subscription",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("due_at__isnull", False)),
                        fields=["due_at"],
                        name="message_due",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("alert", "email", "kind"), name="alert_told_once"
                    ),
                    models.UniqueConstraint(
                        fields=("notice", "email", "kind"), name="notice_told_once"
                    ),
                ],
            },
        ),
    ]
