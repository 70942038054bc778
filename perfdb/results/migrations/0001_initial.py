import django.core.validators
import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("projects", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Result",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "series_id",
                        "run_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("value", models.FloatField()),
                ("samples", models.BinaryField(help_text="64-bit floats.", null=True)),
            ],
            options={
                "managed": False,
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "commit",
                    models.CharField(
                        blank=True, help_text="Saves history reads a join.", max_length=200
                    ),
                ),
                ("branch", models.CharField(blank=True, max_length=200)),
                ("base", models.CharField(blank=True, max_length=200)),
                ("pull_request", models.CharField(blank=True, max_length=200)),
                ("hostname", models.CharField(blank=True, max_length=255)),
                ("hardware", models.TextField(blank=True, help_text="CPU and GPU models.")),
                (
                    "software",
                    models.BigIntegerField(
                        default=0, help_text="Hash of the lasting system facts."
                    ),
                ),
                ("started_at", models.DateTimeField()),
                ("received_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "position",
                    models.BigIntegerField(
                        help_text="Its revision's if anchored, else its own time."
                    ),
                ),
                ("result_count", models.IntegerField()),
                ("failure_count", models.IntegerField()),
                ("imported", models.BooleanField(default=False)),
                ("analyzed", models.BooleanField(default=False)),
                ("upload_key", models.CharField(blank=True, max_length=64)),
                ("upload_digest", models.CharField(blank=True, max_length=64)),
                (
                    "fingerprint",
                    models.CharField(blank=True, help_text="Of an imported run.", max_length=64),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Series",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                (
                    "key",
                    models.BigIntegerField(help_text="Hash of name, params, metric and version."),
                ),
                (
                    "variant",
                    models.TextField(
                        blank=True,
                        help_text="Among candidates, the unit and direction: one cannot fix another's.",
                    ),
                ),
                ("case_key", models.BigIntegerField(help_text="Hash of name and params.")),
                ("name", models.TextField()),
                ("params", models.JSONField(default=dict)),
                ("metric", models.TextField()),
                ("version", models.TextField(blank=True)),
                (
                    "label",
                    models.TextField(
                        help_text="Name, params and metric in lower case, for searching."
                    ),
                ),
                (
                    "sort_key",
                    models.TextField(help_text="The label, with its numbers made to sort by size."),
                ),
                ("unit", models.TextField(blank=True)),
                (
                    "better",
                    models.CharField(
                        choices=[("lower", "lower"), ("higher", "higher")], max_length=6, null=True
                    ),
                ),
                ("archived", models.BooleanField(default=False)),
                (
                    "merged_into",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="aliases",
                        to="results.series",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Acceptance",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("suite", models.CharField(max_length=200)),
                ("environment", models.CharField(max_length=200)),
                ("case_key", models.BigIntegerField()),
                ("metric", models.TextField(blank=True)),
                (
                    "before",
                    models.FloatField(help_text="Null for a failure, as is `after`.", null=True),
                ),
                ("after", models.FloatField(null=True)),
                ("commit", models.CharField(blank=True, max_length=200)),
                ("branch", models.CharField(blank=True, max_length=200)),
                ("pull_request", models.CharField(blank=True, max_length=200)),
                (
                    "run_id",
                    models.BigIntegerField(
                        help_text="The candidate, which retention may since have cut."
                    ),
                ),
                ("reason", models.CharField(max_length=500)),
                ("actor", models.CharField(max_length=255)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="acceptances",
                        to="projects.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Exclusion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("hostname", models.CharField(blank=True, max_length=255)),
                ("since", models.DateTimeField(blank=True, null=True)),
                ("until", models.DateTimeField(blank=True, null=True)),
                ("run_ids", models.JSONField(blank=True, default=list)),
                ("reason", models.CharField(blank=True, max_length=500)),
                ("actor", models.CharField(max_length=255)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="exclusions",
                        to="projects.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("commit", models.CharField(max_length=200)),
                ("parents", models.JSONField(default=list)),
                ("time", models.DateTimeField(null=True)),
                ("author", models.TextField(blank=True)),
                ("message", models.TextField(blank=True)),
                ("first_measured_at", models.DateTimeField()),
                (
                    "position",
                    models.BigIntegerField(help_text="Corrected commit date, in microseconds."),
                ),
                ("anchored", models.BooleanField(help_text="It has a time, a parent or a child.")),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="revisions",
                        to="projects.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Rule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "pattern",
                    models.CharField(help_text="A glob pattern, such as cast*.", max_length=500),
                ),
                (
                    "relative_floor",
                    models.FloatField(
                        default=0,
                        help_text="A fraction: 0.05 is 5%.",
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "absolute_floor",
                    models.FloatField(
                        default=0,
                        help_text="In the series' base unit.",
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                ("mute", models.BooleanField(default=False)),
                ("reason", models.CharField(blank=True, max_length=500)),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rules",
                        to="projects.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RunDetail",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="detail",
                        serialize=False,
                        to="results.run",
                    ),
                ),
                ("system", models.JSONField(default=dict)),
                ("base_ancestors", models.JSONField(default=list)),
                ("log", models.TextField(blank=True)),
                (
                    "notes",
                    models.BinaryField(
                        help_text="Entries' iters, extras, warnings and profiles, packed."
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RunValues",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="packed",
                        serialize=False,
                        to="results.run",
                    ),
                ),
                (
                    "series_ids",
                    models.BinaryField(help_text="Ascending stretches of 32-bit integers."),
                ),
                ("numbers", models.BinaryField(help_text="64-bit floats.")),
            ],
        ),
        migrations.AddField(
            model_name="run",
            name="exclusion",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="runs",
                to="results.exclusion",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="project",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="runs",
                to="projects.project",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="revision",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="runs",
                to="results.revision",
            ),
        ),
        migrations.CreateModel(
            name="Failure",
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
                        choices=[("error", "Error"), ("skipped", "Skipped"), ("limit", "Limit")],
                        max_length=8,
                    ),
                ),
                ("case_key", models.BigIntegerField()),
                ("name", models.TextField()),
                ("params", models.JSONField(default=dict)),
                (
                    "metric",
                    models.TextField(blank=True, help_text="Empty when the whole case is meant."),
                ),
                ("reason", models.TextField()),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="failures",
                        to="results.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Summary",
            fields=[
                (
                    "series",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="summary",
                        serialize=False,
                        to="results.series",
                    ),
                ),
                ("points", models.IntegerField()),
                ("latest", models.FloatField(null=True)),
                ("latest_at", models.DateTimeField(null=True)),
                ("level", models.FloatField(null=True)),
                (
                    "noise",
                    models.FloatField(help_text="Between runs, in the series' unit.", null=True),
                ),
                (
                    "detectable",
                    models.FloatField(
                        help_text="The smallest detectable change, likewise.", null=True
                    ),
                ),
                (
                    "modes",
                    models.BinaryField(
                        help_text="The levels that it flips between, as 64-bit floats."
                    ),
                ),
                ("note", models.TextField(blank=True)),
                ("recent", models.BinaryField(help_text="The last few values, as 32-bit floats.")),
            ],
        ),
        migrations.CreateModel(
            name="Track",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("branch", models.CharField(blank=True, max_length=200)),
                ("environment", models.CharField(max_length=200)),
                ("suite", models.CharField(max_length=200)),
                (
                    "hardware",
                    models.TextField(
                        blank=True, help_text="CPU and GPU models of the last upload."
                    ),
                ),
                ("series_count", models.IntegerField(default=0)),
                (
                    "stale",
                    models.BooleanField(
                        default=False, help_text="The whole history needs analysing."
                    ),
                ),
                (
                    "version",
                    models.BigIntegerField(
                        default=0,
                        help_text="Raised by whatever makes an analysis in progress obsolete.",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tracks",
                        to="projects.project",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="series",
            name="track",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="series",
                to="results.track",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="track",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="runs",
                to="results.track",
            ),
        ),
        migrations.CreateModel(
            name="Ancestry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("parent", models.CharField(max_length=200)),
                ("child", models.CharField(max_length=200)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="projects.project",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["project", "parent"], name="ancestry_children"),
                    models.Index(fields=["project", "child"], name="ancestry_parents"),
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="revision",
            constraint=models.UniqueConstraint(fields=("project", "commit"), name="revision_once"),
        ),
        migrations.AddConstraint(
            model_name="track",
            constraint=models.UniqueConstraint(
                fields=("project", "suite", "environment", "branch"), name="track_once"
            ),
        ),
        migrations.CreateModel(
            name="Layout",
            fields=[
                (
                    "track",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="results.track",
                    ),
                ),
                (
                    "digest",
                    models.CharField(
                        help_text="Of all that names and describes them.", max_length=64
                    ),
                ),
                ("series_ids", models.BinaryField(help_text="Stretches of 32-bit integers.")),
            ],
        ),
        migrations.AddIndex(
            model_name="series",
            index=models.Index(
                django.db.models.functions.text.Left("sort_key", 200),
                models.F("id"),
                name="series_by_name",
            ),
        ),
        migrations.AddConstraint(
            model_name="series",
            constraint=models.UniqueConstraint(
                fields=("track", "key", "variant"), name="series_once"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                fields=["track", "position", "started_at", "id"], name="run_history"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["project", "id"], name="run_list"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["upload_key"], name="run_retry"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["fingerprint"], name="run_imported"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("exclusion__isnull", False)),
                fields=["exclusion"],
                name="run_excluded",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("analyzed", False)), fields=["track"], name="run_pending"
            ),
        ),
    ]
