import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("results", "0002_result_table"),
    ]

    operations = [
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
    ]
