"""One lock a project. With a single lock there is no order to get wrong, and so no deadlock."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

from perfdb.projects.models import Project
from perfdb.projects.rows import where


@contextmanager
def locked(project_id: int) -> Iterator[Project]:
    """A transaction in which nobody else changes the project's history, alerts or jobs.

    SQLite has no row locks, but its transactions take the one write lock at their start.
    """
    with transaction.atomic():
        lock = "FOR NO KEY UPDATE" if connection.features.has_select_for_update else ""
        found = where(Project, f"id = %s {lock}", project_id)
        if not found:
            raise Project.DoesNotExist(f"project {project_id} was deleted")
        yield found[0]
