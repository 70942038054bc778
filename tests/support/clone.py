"""The git repository in the working folder, and result files in it."""

import json
import subprocess
from pathlib import Path


def git(*arguments):
    identity = ["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], text=True).strip()


def commit():
    git("commit", "-q", "--allow-empty", "-m", "change")
    return git("rev-parse", "HEAD")


def measure(value, file="results.json", suite="default"):
    Path(file).write_text(
        json.dumps({"suite": suite, "entries": [{"name": "load", "wall_time": value}]})
    )
    return file
