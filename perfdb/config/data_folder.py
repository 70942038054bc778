"""The folder of the embedded default: database, messages, mail and secrets."""

import os
from pathlib import Path

from platformdirs import user_data_path


def data_folder() -> Path:
    folder = Path(os.environ.get("PERFDB_DATA") or user_data_path("perfdb")).expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def cache_folder() -> Path:
    """Of checkouts and environments, which a worker and the commands share."""
    return data_folder() / "cache"


def touch_alive_file() -> None:
    """Touch PERFDB_ALIVE_FILE, for health checks: a Celery process has no port to probe."""
    if path := os.environ.get("PERFDB_ALIVE_FILE"):
        Path(path).touch()
