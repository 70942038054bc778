import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("alerts", "0003_analyse_histories_again")]

    operations = [
        migrations.RenameModel("Event", "TrailEntry"),
        migrations.AlterField(
            model_name="trailentry",
            name="alert",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="trail", to="alerts.alert"
            ),
        ),
    ]
