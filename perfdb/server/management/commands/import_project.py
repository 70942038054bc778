import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from perfdb.maintenance.import_project import import_project
from perfdb.measure.errors import InvalidInput
from perfdb.server.first_start import migrate


class Command(BaseCommand):
    help = "Create a project from an export: all of it or nothing, and without emailing anyone."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="What export_project wrote, or - for standard input.")
        parser.add_argument("--slug", default="", help="By default, the one that it had.")

    def handle(self, *args: Any, file: str, slug: str, **options: Any) -> None:
        migrate(only_if_empty=True)
        try:
            with sys.stdin.buffer if file == "-" else Path(file).open("rb") as source:
                project, notes = import_project(source, slug)
        except OSError as error:
            raise CommandError(f"cannot read {file}: {error.strerror}") from None
        except InvalidInput as error:
            raise CommandError(f"nothing was imported: {error}") from None
        summary = f"Imported the project {project.slug}, with {project.runs.count():,} runs."
        self.stdout.write("\n".join([summary, *notes]))
