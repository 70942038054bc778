from argparse import ArgumentParser
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError
from django.db import transaction

from perfdb.projects.models import Project
from perfdb.server.first_start import migrate, subscribe_admin


class Command(BaseCommand):
    help = "Create a project, private by default, with the admin subscribed to its alerts."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("--public", action="store_true", help="Let anyone read it.")

    def handle(self, *args: Any, slug: str, public: bool, **options: Any) -> None:
        migrate(only_if_empty=True)
        project = Project(slug=slug, public=public)
        try:
            project.full_clean()
        except ValidationError as error:
            raise CommandError(f"{slug!r}: {' '.join(error.messages)}") from None
        with transaction.atomic():
            project.save()
            email = subscribe_admin(project)
        self.stdout.write(f"Created the {'public' if public else 'private'} project {slug}.")
        if email:
            self.stdout.write(f"Its alerts go to {email}.")
