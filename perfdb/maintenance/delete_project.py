"""Deletes a project with all that it holds."""

from perfdb.maintenance.project_tables import project_tables, rows_of
from perfdb.projects.locks import locked
from perfdb.projects.models import Project


def delete_project(project: Project) -> None:
    """Accounts stay. Django's own cascade would load every row, and would pass over results."""
    with locked(project.pk):
        # Owners go last, as their rows lead to the others. Keys are checked at the commit.
        for table in reversed(project_tables()):
            rows = rows_of(table, project.pk)
            rows._raw_delete(rows.db)
