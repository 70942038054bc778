"""One lock a project. With a single lock there is no order to get wrong, and so no deadlock."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from perfdb.projects.models import Project
from perfdb.projects.priority import before_lock


@contextmanager
def locked(project_id: int) -> Iterator[Project]:
    """A transaction in which nobody else changes the project's history, alerts or jobs.

    SQLite has no row locks, but its transactions take the one write lock at their start.
    """
    with transaction.atomic():
        yield take_lock(project_id)


def take_lock(project_id: int) -> Project:
    """Until the present transaction ends."""
    before_lock()
    return Project.objects.select_for_update(no_key=True).get(pk=project_id)
