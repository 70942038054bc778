import os
import subprocess

import pytest


class Repo:
    def __init__(self, path):
        self.path = path

    def git(self, *arguments, **variables):
        identity = ["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
        command = ["git", "-C", self.path, *identity, *arguments]
        environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull} | variables
        return subprocess.check_output(command, text=True, env=environment).strip()

    def commit(self, message, **variables):
        self.git("commit", "-q", "--allow-empty", "-m", message, **variables)
        return self.git("rev-parse", "HEAD")

    def clone(self, name, *options):
        target = self.path.parent / name
        self.git("clone", "-q", *options, self.path.as_uri(), str(target))
        return Repo(target)


@pytest.fixture
def repo(tmp_path):
    """main is first, fork, tip. `feature`, which is checked out, is first, fork, change."""
    repo = Repo(tmp_path / "origin")
    repo.path.mkdir()
    repo.git("init", "-q", "-b", "main")
    repo.first, repo.fork, repo.tip = (repo.commit(name) for name in ("first", "fork", "tip"))
    repo.git("checkout", "-q", "-b", "feature", repo.fork)
    repo.change = repo.commit(
        "Change it\n\nparent of nothing",
        GIT_AUTHOR_DATE="2001-01-01T00:00:00Z",
        GIT_COMMITTER_DATE="2026-12-01T15:30:00+05:30",
    )
    return repo
