from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand

from perfdb.jobs.models import Schedule
from perfdb.server.first_start import ensure_worker_token, migrate, set_up


class Command(BaseCommand):
    help = "Migrate and, the first time, create the admin, the project torch and its schedule."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--size", choices=Schedule.Size.values, default=Schedule.Size.NIGHTLY)
        parser.add_argument("--worker-token-file", type=Path, help="Keep a worker token here.")

    def handle(self, *args: Any, size: str, worker_token_file: Path | None, **options: Any) -> None:
        migrate()
        if welcome := set_up(size):
            self.stdout.write(welcome)
        if worker_token_file:
            ensure_worker_token(worker_token_file)
