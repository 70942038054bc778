import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("alerts", "0007_experiment_without_base_run"),
        ("jobs", "0004_credentials_and_backfills"),
        ("notify", "0003_events_for_due_mail"),
        ("projects", "0004_shared_tokens"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="delivery",
            name="backfill",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="jobs.backfill",
            ),
        ),
        migrations.AlterField(
            model_name="delivery",
            name="kind",
            field=models.CharField(
                choices=[
                    ("alert", "Alert"),
                    ("recovery", "Recovery"),
                    ("relapse", "Relapse"),
                    ("notice", "Notice"),
                    ("notice_closed", "Notice Closed"),
                    ("backfill", "Backfill"),
                    ("password", "Password"),
                ],
                max_length=16,
            ),
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=models.UniqueConstraint(
                fields=("backfill", "address"), name="backfill_told_once"
            ),
        ),
    ]
