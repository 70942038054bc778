"""Django's `migrate`, but safe to kill at any moment.

Django commits a migration that adds an index or a foreign key, and only then records it. Killed in
between, it would try that migration again at each start, and fail each time.
"""

from contextlib import ExitStack
from typing import Any

from django.core.management.commands import migrate
from django.db import connection, transaction


class Command(migrate.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        with ExitStack() as self.present_migration:
            super().handle(*args, **options)

    def migration_progress_callback(
        self, action: str, migration: Any = None, fake: bool = False
    ) -> None:
        if action == "apply_start" and migration.atomic:
            # SQLite needs this to alter tables, and cannot do it within a transaction.
            self.present_migration.enter_context(connection.constraint_checks_disabled())
            self.present_migration.enter_context(transaction.atomic())
        elif action == "apply_success":
            self.present_migration.close()
        super().migration_progress_callback(action, migration, fake)
