"""Settings, URLs, WSGI and Celery wiring. Importing this package does not import Django."""

import os


def use_settings() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "perfdb.server.settings")


def start_django() -> None:
    import django

    use_settings()
    django.setup()


def run_management_command(arguments: list[str]) -> None:
    from django.core.management import execute_from_command_line

    use_settings()
    execute_from_command_line(["perfdb manage", *arguments])
