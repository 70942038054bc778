from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from perfdb.projects.models import Project, Scope
from perfdb.projects.tokens import create_token
from perfdb.site.first_start import migrate


class Command(BaseCommand):
    help = "Create a project token, and print it. It cannot be shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("--scope", choices=Scope.values, required=True)
        parser.add_argument("--name", default="", help="What it is for.")

    def handle(self, *args: Any, slug: str, scope: str, name: str, **options: Any) -> None:
        migrate(only_if_empty=True)
        project = Project.objects.filter(slug=slug).first()
        if project is None:
            raise CommandError(f"there is no project {slug!r}")
        self.stdout.write(create_token(project, scope, name[:200])[1])
