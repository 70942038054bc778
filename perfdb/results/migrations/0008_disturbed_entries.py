from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("results", "0007_experiment_outcome"),
    ]

    operations = [
        migrations.AddField(
            model_name="rundetail",
            name="has_disturbed",
            field=models.BooleanField(default=False, help_text="Saves unpacking the notes."),
        ),
    ]
