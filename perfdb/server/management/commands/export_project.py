import os
import sys
import tempfile
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from perfdb.maintenance.export_project import export_project
from perfdb.server.management.arguments import find_project


class Command(BaseCommand):
    help = "Write a whole project to a file. The service may go on running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("file", help="Such as PROJECT.jsonl.gz, or - for standard output.")

    def handle(self, *args: Any, slug: str, file: str, **options: Any) -> None:
        chunks, path = export_project(find_project(slug), passwords=True), Path(file)
        try:
            if file == "-":
                sys.stdout.buffer.writelines(chunks)
            elif path.exists() and not path.is_file():
                # A named pipe or a device, which a rename would destroy.
                with path.open("wb") as device:
                    device.writelines(chunks)
            else:
                # An export that fails must not take the place of last night's.
                with tempfile.TemporaryDirectory(prefix=".export-", dir=path.parent) as folder:
                    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as partial:
                        partial.writelines(chunks)
                        partial.flush()
                        os.fsync(partial.fileno())
                    Path(partial.name).replace(path)
        except OSError as error:
            raise CommandError(f"cannot write {file}: {error.strerror}") from None
        finally:
            chunks.close()
