from typing import Any

from django.db import migrations

from perfdb.measure.display import natural_key


def sort_again(apps: Any, schema_editor: Any) -> None:
    series = apps.get_model("results", "Series").objects
    unusual = series.filter(label__regex=r"=(-[0-9.]|[0-9]+ ?[.ekmgt])")
    for pk, label in list(unusual.values_list("pk", "label")):
        series.filter(pk=pk).update(sort_key=natural_key(label))


class Migration(migrations.Migration):
    dependencies = [("results", "0013_series_merge")]
    operations = [migrations.RunPython(sort_again, migrations.RunPython.noop)]
