"""The result table, whose storage Django's schema editor cannot express."""

from typing import Any

from django.db import migrations

STATEMENTS = {
    "postgresql": [
        # Widest columns first, so that no row is padded.
        """CREATE TABLE results_result (
            run_id bigint NOT NULL,
            value double precision NOT NULL,
            series_id integer NOT NULL,
            samples bytea,
            PRIMARY KEY (series_id, run_id) INCLUDE (value)
        )""",
        # Floats hardly compress, and trying costs time on every upload and read.
        "ALTER TABLE results_runvalues ALTER numbers SET STORAGE EXTERNAL",
        "ALTER TABLE results_runvalues ALTER series_ids SET STORAGE EXTERNAL",
        # Every analysis rewrites these rows. Room on the page lets that happen in place.
        "ALTER TABLE results_summary SET (fillfactor = 45)",
    ],
    "sqlite": [
        """CREATE TABLE results_result (
            series_id integer NOT NULL,
            run_id bigint NOT NULL,
            value real NOT NULL,
            samples blob,
            PRIMARY KEY (series_id, run_id)
        ) WITHOUT ROWID""",
    ],
}


def create(apps: Any, editor: Any) -> None:
    for statement in STATEMENTS[editor.connection.vendor]:
        editor.execute(statement)


def drop(apps: Any, editor: Any) -> None:
    editor.execute("DROP TABLE results_result")


class Migration(migrations.Migration):
    dependencies = [("results", "0001_initial")]
    operations = [migrations.RunPython(create, drop)]
