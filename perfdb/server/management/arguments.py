from django.core.management import CommandError

from perfdb.projects.models import Project
from perfdb.server.first_start import migrate


def find_project(slug: str) -> Project:
    migrate(only_if_empty=True)
    if project := Project.objects.filter(slug=slug).first():
        return project
    raise CommandError(f"there is no project {slug!r}")
