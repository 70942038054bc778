import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("alerts", "0004_trail_entry")]

    operations = [
        migrations.RenameField("change", "brief", "transient"),
        migrations.RenameField("change", "counts", "is_regression"),
        migrations.RenameField("change", "eased_to", "best_level_since"),
        migrations.AlterField(
            "change",
            "transient",
            models.BooleanField(default=False, help_text="A spike that people knew of."),
        ),
        migrations.AlterField(
            "change",
            "is_regression",
            models.BooleanField(default=False, help_text="It belongs in an alert."),
        ),
        migrations.AlterField(
            "change",
            "best_level_since",
            models.FloatField(null=True, help_text="Null unless it has improved."),
        ),
        migrations.AlterField(
            "alert",
            "withdrawn",
            models.BooleanField(default=False, help_text="It holds no regression any more."),
        ),
        migrations.AlterField(
            "alert",
            "announce_at",
            models.DateTimeField(null=True, help_text="Null if nobody is to be notified."),
        ),
        migrations.AddField(
            "alert",
            "announced",
            models.BooleanField(default=False, help_text="It was passed on to a subscriber."),
        ),
        migrations.AddField(
            "alert",
            "split_from",
            models.ForeignKey(
                "alerts.alert", django.db.models.deletion.SET_NULL, null=True, related_name="+"
            ),
        ),
    ]
