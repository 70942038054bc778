import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0003_suite_repository"),
        ("projects", "0004_shared_tokens"),
    ]

    operations = [
        migrations.CreateModel(
            name="Backfill",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "range",
                    models.TextField(
                        blank=True,
                        help_text="A git range such as v1.0..main, or versions such as 2.12.0, 2.13.0. Left empty, the last year of the schedule's branch.",
                        max_length=2000,
                    ),
                ),
                (
                    "count",
                    models.IntegerField(
                        blank=True,
                        help_text="How many to measure, evenly spread; more follow round each step. Left empty, all.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000),
                        ],
                    ),
                ),
                ("subject", models.JSONField(help_text="The schedule's, when it began.")),
                (
                    "revisions",
                    models.JSONField(default=list, help_text="Oldest first. Empty until listed."),
                ),
                (
                    "branch",
                    models.CharField(
                        blank=True, help_text="Empty means the default.", max_length=200
                    ),
                ),
                (
                    "head",
                    models.CharField(
                        blank=True, help_text="The schedule's newest commit.", max_length=200
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="running",
                        max_length=16,
                    ),
                ),
                ("error", models.TextField(blank=True)),
                (
                    "waiting",
                    models.IntegerField(
                        default=0, help_text="Planned jobs that are not queued yet."
                    ),
                ),
                (
                    "skipped",
                    models.IntegerField(
                        default=0, help_text="Planned jobs that had a run already."
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Credential",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "url",
                    models.TextField(
                        help_text="A repository or index, or the start that several share: https://github.com/team for a token, git@github.com:team/repo.git for a deploy key.",
                        max_length=500,
                    ),
                ),
                (
                    "username",
                    models.TextField(
                        blank=True, help_text="Most tokens need none.", max_length=500
                    ),
                ),
                ("secret", models.TextField(max_length=20000)),
                ("updated_at", models.DateTimeField(auto_now=True)),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="schedule",
            name="schedule_once",
        ),
        migrations.AddField(
            model_name="joboutput",
            name="live_attempt",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="joboutput",
            name="live_log",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="joboutput",
            name="reported_attempt",
            field=models.IntegerField(default=0, help_text="The last that `log` has whole."),
        ),
        migrations.AddField(
            model_name="schedule",
            name="deleted",
            field=models.BooleanField(
                default=False, help_text="Its jobs and notices still name it."
            ),
        ),
        migrations.AddField(
            model_name="worker",
            name="has_left",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="worker",
            name="listens",
            field=models.BooleanField(default=True, help_text="Celery messages reach it."),
        ),
        migrations.AddField(
            model_name="worker",
            name="problems",
            field=models.JSONField(default=list, help_text="Why it does not offer some cards."),
        ),
        migrations.AddField(
            model_name="worker",
            name="transient",
            field=models.BooleanField(default=False, help_text="It comes and goes by design."),
        ),
        migrations.AlterField(
            model_name="job",
            name="kind",
            field=models.CharField(
                choices=[
                    ("suite", "Suite"),
                    ("experiment", "Experiment"),
                    ("listing", "List commits"),
                ],
                default="suite",
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="schedule",
            name="environments",
            field=models.JSONField(
                blank=True,
                default=list,
                help_text="One job for each. With none, where it first ran.",
            ),
        ),
        migrations.AddConstraint(
            model_name="schedule",
            constraint=models.UniqueConstraint(
                condition=models.Q(("deleted", False)),
                fields=("project", "name"),
                name="schedule_once",
            ),
        ),
        migrations.AddField(
            model_name="backfill",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="backfills",
                to="projects.project",
            ),
        ),
        migrations.AddField(
            model_name="backfill",
            name="schedule",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="backfills",
                to="jobs.schedule",
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="backfill",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="jobs",
                to="jobs.backfill",
            ),
        ),
        migrations.AddField(
            model_name="credential",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="credentials",
                to="projects.project",
            ),
        ),
        migrations.AddConstraint(
            model_name="credential",
            constraint=models.UniqueConstraint(fields=("project", "url"), name="credential_once"),
        ),
    ]
