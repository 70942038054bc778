from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("projects", "0003_candidate_experiments"),
    ]

    operations = [
        migrations.AddField(
            model_name="token",
            name="shared",
            field=models.BooleanField(
                default=False, help_text="Other projects have the same secret."
            ),
        ),
        migrations.AlterField(
            model_name="token",
            name="digest",
            field=models.CharField(max_length=64),
        ),
        migrations.AddConstraint(
            model_name="token",
            constraint=models.UniqueConstraint(fields=("digest", "project"), name="token_once"),
        ),
    ]
