from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("jobs", "0001_initial"), ("notify", "0003_events_for_due_mail")]

    operations = [migrations.RemoveField("notice", "mail_due")]
