from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from perfdb.projects.shared_workers import share_worker
from perfdb.server.management.arguments import find_project


class Command(BaseCommand):
    help = (
        "Set the projects that a shared worker serves; with none, revoke it. "
        "For a new name, print its token, which cannot be shown again."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("slugs", nargs="*", metavar="slug")

    def handle(self, *args: Any, name: str, slugs: list[str], **options: Any) -> None:
        if secret := share_worker(name, [find_project(slug) for slug in slugs]):
            self.stdout.write(secret)
