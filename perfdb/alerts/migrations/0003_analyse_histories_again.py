"""Has the new detector read every history, which also ranks the stored alerts by ratio."""

from typing import Any

from django.db import migrations
from django.db.models import F, Max


def mark_upgrade(apps: Any, schema_editor: Any) -> None:
    upgrade = apps.get_model("alerts", "DetectorUpgrade")
    last_runs = apps.get_model("results", "Run").objects.values_list("project").annotate(Max("id"))
    upgrade.objects.bulk_create(
        [upgrade(project_id=project, last_run_id=run) for project, run in last_runs],
        ignore_conflicts=True,
    )
    histories = apps.get_model("results", "Track").objects.exclude(branch="")
    histories.update(stale=True, version=F("version") + 1)


class Migration(migrations.Migration):
    dependencies = [("alerts", "0002_detector_upgrade"), ("results", "0002_result_table")]

    operations = [migrations.RunPython(mark_upgrade, migrations.RunPython.noop)]
