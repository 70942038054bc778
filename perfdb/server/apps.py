"""Tunes each connection to PostgreSQL."""

from typing import Any

from django.apps import AppConfig
from django.db.backends.signals import connection_created

# perfdb joins a few rows to large tables by key. At the defaults, which suit spinning disks, the
# planner scans a table of 100,000 runs for that. Whatever an operator has set is left alone.
TUNE_PLANNER = """
    SELECT set_config(name, wanted, false)
    FROM (VALUES ('random_page_cost', '1.1'), ('enable_mergejoin', 'off')) AS own (name, wanted)
    JOIN pg_settings USING (name) WHERE source = 'default'
"""


class ServerConfig(AppConfig):
    name = "perfdb.server"

    def ready(self) -> None:
        connection_created.connect(_tune_planner)


def _tune_planner(connection: Any, **_: object) -> None:
    if connection.vendor == "postgresql":
        with connection.wrap_database_errors:
            connection.connection.execute(TUNE_PLANNER)
