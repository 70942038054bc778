from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("results", "0005_candidate_verdict")]

    operations = [migrations.RenameModel("Layout", "SeriesIdCache")]
