from django.db import migrations

from perfdb.jobs.credentials import move_stored_logins


class Migration(migrations.Migration):
    dependencies = [("jobs", "0004_credentials_and_backfills")]

    operations = [migrations.RunPython(lambda apps, editor: move_stored_logins(apps.get_model))]
