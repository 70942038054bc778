from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from perfdb.projects.models import Scope
from perfdb.projects.tokens import create_token
from perfdb.server.management.arguments import find_project


class Command(BaseCommand):
    help = "Create a project token, and print it. It cannot be shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("--scope", choices=Scope.values, required=True)
        parser.add_argument("--name", default="", help="What it is for.")

    def handle(self, *args: Any, slug: str, scope: str, name: str, **options: Any) -> None:
        self.stdout.write(create_token(find_project(slug), scope, name[:200])[1])
