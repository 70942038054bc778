import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("projects", "0001_initial"),
        ("results", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("suite", "Suite"), ("experiment", "Experiment")],
                        default="suite",
                        max_length=16,
                    ),
                ),
                ("order", models.JSONField(help_text="What the worker is to do.")),
                (
                    "device",
                    models.CharField(choices=[("cpu", "Cpu"), ("cuda", "Cuda")], max_length=4),
                ),
                ("tags", models.JSONField(default=list)),
                (
                    "environment",
                    models.CharField(blank=True, help_text="Empty means any.", max_length=200),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                            ("missed", "Missed"),
                        ],
                        default="queued",
                        max_length=16,
                    ),
                ),
                ("attempts", models.IntegerField(default=0)),
                ("device_id", models.CharField(blank=True, max_length=200)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "expires_at",
                    models.DateTimeField(
                        help_text="It is missed if nobody has claimed it by then."
                    ),
                ),
                ("started_at", models.DateTimeField(null=True)),
                ("lease_ends_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "seconds",
                    models.FloatField(
                        default=0, help_text="How long its ended attempts held a device."
                    ),
                ),
                ("error", models.TextField(blank=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="jobs",
                        to="projects.project",
                    ),
                ),
                ("runs", models.ManyToManyField(related_name="jobs", to="results.run")),
            ],
        ),
        migrations.CreateModel(
            name="JobOutput",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="output",
                        serialize=False,
                        to="jobs.job",
                    ),
                ),
                ("log", models.TextField(blank=True)),
                ("trace", models.BinaryField(help_text="A gzipped Chrome trace.", null=True)),
                (
                    "steps",
                    models.JSONField(
                        default=list, help_text="A bisection so far, for the next attempt."
                    ),
                ),
                ("finding", models.JSONField(help_text="What an experiment found.", null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("cron", models.CharField(default="0 2 * * *", max_length=200)),
                ("time_zone", models.CharField(default="UTC", max_length=64)),
                ("suites", models.JSONField()),
                (
                    "size",
                    models.CharField(
                        choices=[("smoke", "Smoke"), ("nightly", "Nightly")],
                        default="nightly",
                        max_length=8,
                    ),
                ),
                (
                    "device",
                    models.CharField(
                        choices=[
                            ("cpu", "CPU"),
                            ("cuda", "GPU"),
                            ("all", "CPU, and GPU once a matching worker has one"),
                        ],
                        default="cpu",
                        max_length=4,
                    ),
                ),
                ("subject", models.JSONField(blank=True, default=dict)),
                (
                    "tags",
                    models.JSONField(
                        blank=True, default=list, help_text="A worker must have all of them."
                    ),
                ),
                (
                    "environments",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="One job for each. With none, one job for any worker.",
                    ),
                ),
                ("profile", models.BooleanField(default=False)),
                (
                    "timeout_minutes",
                    models.IntegerField(
                        default=60,
                        help_text="For each suite.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10080),
                        ],
                    ),
                ),
                (
                    "grace_minutes",
                    models.IntegerField(
                        default=360,
                        help_text="A job that no worker has started by then is missed.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10080),
                        ],
                    ),
                ),
                ("enabled", models.BooleanField(default=True)),
                ("next_due_at", models.DateTimeField(null=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="schedules",
                        to="projects.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("reason", models.TextField()),
                ("missed_slots", models.IntegerField(default=1)),
                ("opened_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("closed_at", models.DateTimeField(null=True)),
                ("mail_due", models.BooleanField(default=True)),
                (
                    "schedule",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="notices",
                        to="jobs.schedule",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Slot",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("due_at", models.DateTimeField()),
                ("manual", models.BooleanField(default=False)),
                (
                    "settled",
                    models.BooleanField(default=False, help_text="All its jobs have ended."),
                ),
                (
                    "schedule",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="slots",
                        to="jobs.schedule",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="job",
            name="slot",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="jobs",
                to="jobs.slot",
            ),
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        help_text="Its host name, unless it was given another.", max_length=255
                    ),
                ),
                ("environment", models.CharField(max_length=200)),
                ("tags", models.JSONField(default=list)),
                (
                    "devices",
                    models.JSONField(
                        default=list, help_text="Each with an id, a kind and a model."
                    ),
                ),
                ("hostname", models.CharField(blank=True, max_length=255)),
                ("hardware", models.TextField(blank=True)),
                ("registered_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("last_seen_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="workers",
                        to="projects.project",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="job",
            name="preferred_worker",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="jobs.worker",
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="worker",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="jobs",
                to="jobs.worker",
            ),
        ),
        migrations.AddConstraint(
            model_name="schedule",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="schedule_once"),
        ),
        migrations.AddConstraint(
            model_name="notice",
            constraint=models.UniqueConstraint(
                condition=models.Q(("closed_at", None)),
                fields=("schedule",),
                name="notice_open_once",
            ),
        ),
        migrations.AddIndex(
            model_name="slot",
            index=models.Index(
                condition=models.Q(("settled", False)), fields=["due_at"], name="slot_open"
            ),
        ),
        migrations.AddConstraint(
            model_name="slot",
            constraint=models.UniqueConstraint(fields=("schedule", "due_at"), name="slot_once"),
        ),
        migrations.AddConstraint(
            model_name="worker",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="worker_once"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["state", "project"], name="job_state"),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "running")),
                fields=("worker", "device_id"),
                name="device_busy_once",
            ),
        ),
    ]
