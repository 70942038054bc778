import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from perfdb.maintenance.delete_project import delete_project
from perfdb.server.management.arguments import find_project


class Command(BaseCommand):
    help = "Delete a project and all that it holds, for good."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("--yes", action="store_true", help="Do not ask.")

    def handle(self, *args: Any, slug: str, yes: bool, **options: Any) -> None:
        project = find_project(slug)
        question = f"This deletes {project.runs.count():,} runs for good. Type {slug} to go on: "
        if not yes and not (sys.stdin.isatty() and input(question).strip() == slug):
            raise CommandError("nothing was deleted; --yes deletes without asking")
        delete_project(project)
        self.stdout.write(f"Deleted the project {slug}.")
