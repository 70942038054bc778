"""Secrets that the service makes for itself and keeps in its data folder."""

import secrets
from pathlib import Path

from filelock import FileLock


def write_secret(path: Path, text: str) -> None:
    partial = path.with_suffix(".part")
    partial.touch(mode=0o600)
    partial.write_text(text, encoding="utf-8")
    partial.rename(path)


def stored_secret_key(folder: Path) -> str:
    path = folder / "secret-key"
    with FileLock(folder / "secret-key.lock"):
        if not path.exists():
            write_secret(path, secrets.token_urlsafe(50))
    return path.read_text(encoding="utf-8")
