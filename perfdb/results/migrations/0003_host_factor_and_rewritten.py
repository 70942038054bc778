from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("results", "0002_result_table"),
    ]

    operations = [
        migrations.AddField(
            model_name="exclusion",
            name="rewritten",
            field=models.BooleanField(
                default=False,
                help_text="Made by perfdb, as the branch no longer holds the runs' commits.",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="host_factor",
            field=models.FloatField(
                help_text="How much slower than usual its timings were as a whole, as a factor; "
                "set by analysis.",
                null=True,
            ),
        ),
    ]
