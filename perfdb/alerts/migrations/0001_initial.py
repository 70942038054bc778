import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("jobs", "0001_initial"),
        ("projects", "0001_initial"),
        ("results", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Alert",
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
                        choices=[("regression", "Regression"), ("failure", "Failure")],
                        max_length=16,
                    ),
                ),
                (
                    "size",
                    models.FloatField(default=0, help_text="The worst change, as a fraction."),
                ),
                ("breadth", models.IntegerField(default=0, help_text="How many series it holds.")),
                (
                    "recovered",
                    models.IntegerField(
                        default=0, help_text="How many of them are back to normal."
                    ),
                ),
                ("rank", models.FloatField(default=0)),
                (
                    "withdrawn",
                    models.BooleanField(default=False, help_text="None of its changes stands."),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("acknowledged", "Acknowledged"),
                            ("fixed", "Fixed"),
                            ("accepted", "Accepted"),
                            ("false_alarm", "False Alarm"),
                        ],
                        default="open",
                        max_length=16,
                    ),
                ),
                (
                    "decision",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("acknowledged", "Acknowledged"),
                            ("fixed", "Fixed"),
                            ("accepted", "Accepted"),
                            ("false_alarm", "False Alarm"),
                        ],
                        default="open",
                        help_text="The last state a person chose.",
                        max_length=16,
                    ),
                ),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("acknowledged", "Acknowledged"),
                            ("fixed", "Fixed"),
                            ("accepted", "Accepted"),
                            ("false_alarm", "False Alarm"),
                        ],
                        default="open",
                        help_text="The state that the data gives.",
                        max_length=16,
                    ),
                ),
                ("link", models.URLField(blank=True, max_length=500)),
                (
                    "proof",
                    models.CharField(
                        choices=[
                            ("confirmed", "Confirmed"),
                            ("environment", "Environment"),
                            ("not_reproduced", "Not reproduced"),
                            ("unproven", "Unproven"),
                        ],
                        help_text="An experiment's verdict.",
                        max_length=16,
                        null=True,
                    ),
                ),
                (
                    "proof_reason",
                    models.TextField(blank=True, help_text="Or why there is no verdict."),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "announce_at",
                    models.DateTimeField(help_text="Null if nobody is to be emailed.", null=True),
                ),
                (
                    "mail_due",
                    models.BooleanField(
                        default=False, help_text="It changed since mail last looked."
                    ),
                ),
                (
                    "assignee",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "first_bad",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="results.run",
                    ),
                ),
                (
                    "last_good",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="results.run",
                    ),
                ),
                (
                    "merged_into",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="alerts.alert",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="alerts",
                        to="projects.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Change",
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
                        choices=[
                            ("step", "Step"),
                            ("drift", "Drift"),
                            ("limit", "Limit"),
                            ("failure", "Failure"),
                        ],
                        max_length=8,
                    ),
                ),
                (
                    "rising",
                    models.BooleanField(
                        help_text="For a limit or a failure: it began, rather than ended."
                    ),
                ),
                ("own_before", models.FloatField(null=True)),
                ("after", models.FloatField(null=True)),
                ("own_low", models.FloatField(null=True)),
                ("own_high", models.FloatField(null=True)),
                ("reason", models.TextField()),
                (
                    "withdrawn",
                    models.BooleanField(default=False, help_text="The data no longer shows it."),
                ),
                ("before", models.FloatField(null=True)),
                (
                    "worse",
                    models.BooleanField(
                        help_text="Null where the series has no direction.", null=True
                    ),
                ),
                (
                    "ignored",
                    models.TextField(
                        blank=True, help_text="Why it raises no alert, if a rule says so."
                    ),
                ),
                (
                    "counts",
                    models.BooleanField(default=False, help_text="It is a regression that stands."),
                ),
                (
                    "brief",
                    models.BooleanField(
                        default=False, help_text="Withdrawn as a spike, but it did happen."
                    ),
                ),
                ("recovered", models.BooleanField(default=False)),
                (
                    "eased_to",
                    models.FloatField(
                        help_text="The best level since, if it has improved.", null=True
                    ),
                ),
                (
                    "acceptance",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="results.acceptance",
                    ),
                ),
                (
                    "alert",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="changes",
                        to="alerts.alert",
                    ),
                ),
                (
                    "first_bad",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="results.run",
                    ),
                ),
                (
                    "last_good",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="results.run",
                    ),
                ),
                (
                    "own_last_good",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="results.run",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        help_text="The likeliest first run after it.",
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="results.run",
                    ),
                ),
                (
                    "series",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="changes",
                        to="results.series",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="alert",
            name="worst",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="alerts.change",
            ),
        ),
        migrations.CreateModel(
            name="Event",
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
                        choices=[
                            ("opened", "Opened"),
                            ("range", "Range"),
                            ("withdrawn", "Withdrawn"),
                            ("restored", "Restored"),
                            ("state", "State"),
                            ("assignee", "Assignee"),
                            ("link", "Link"),
                            ("comment", "Comment"),
                            ("proof", "Proof"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "actor",
                    models.CharField(
                        blank=True, help_text="Empty for perfdb itself.", max_length=255
                    ),
                ),
                ("text", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "alert",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="alerts.alert",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Experiment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "goal",
                    models.CharField(
                        choices=[
                            ("confirm", "Confirm"),
                            ("bisect", "Bisect"),
                            ("explain", "Explain"),
                        ],
                        max_length=8,
                    ),
                ),
                (
                    "actor",
                    models.CharField(
                        blank=True, help_text="Empty for perfdb itself.", max_length=255
                    ),
                ),
                (
                    "settled",
                    models.BooleanField(
                        default=False, help_text="Its job has ended, and was judged."
                    ),
                ),
                (
                    "verdict",
                    models.CharField(
                        choices=[
                            ("confirmed", "Confirmed"),
                            ("environment", "Environment"),
                            ("not_reproduced", "Not reproduced"),
                            ("unproven", "Unproven"),
                        ],
                        max_length=16,
                        null=True,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                (
                    "alert",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="experiments",
                        to="alerts.alert",
                    ),
                ),
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="experiment",
                        to="jobs.job",
                    ),
                ),
                (
                    "new_run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="experiments",
                        to="results.run",
                    ),
                ),
                (
                    "old_run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="results.run",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="experiments",
                        to="projects.project",
                    ),
                ),
                (
                    "series",
                    models.ForeignKey(
                        help_text="The worst one.",
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="results.series",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(fields=["project", "state", "-rank"], name="alert_inbox"),
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(
                condition=models.Q(("mail_due", True)), fields=["announce_at"], name="alert_mail"
            ),
        ),
        migrations.AddIndex(
            model_name="experiment",
            index=models.Index(
                condition=models.Q(("settled", False)), fields=["project"], name="experiment_open"
            ),
        ),
    ]
