from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def tag_earlier_runs(apps: Any, schema_editor: Any) -> None:
    """The run of a tag's CI job has always been filed under the branch `tags/NAME`."""
    runs = apps.get_model("results", "Run").objects.filter(branch__startswith="tags/")
    runs = runs.filter(pull_request="").exclude(revision=None).order_by("id")
    rows = runs.values_list("project", "branch", "revision")
    newest = {(project, branch.removeprefix("tags/")): pk for project, branch, pk in rows}
    tag = apps.get_model("results", "Tag")
    tag.objects.bulk_create(
        tag(project_id=project, name=name, revision_id=pk)
        for (project, name), pk in newest.items()
        if name
    )


class Migration(migrations.Migration):
    dependencies = [
        ("projects", "0005_token_created_by"),
        ("results", "0010_environment_merges_and_open_runs"),
    ]

    operations = [
        migrations.CreateModel(
            name="Tag",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tags",
                        to="projects.project",
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tags",
                        to="results.revision",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("project", "name"), name="tag_once")
                ],
            },
        ),
        migrations.RunPython(tag_earlier_runs, migrations.RunPython.noop),
    ]
