"""Git repositories with suites in them."""

import subprocess
import textwrap


class Repo:
    def __init__(self, path, *options):
        self.path = path
        path.mkdir()
        self.git("init", "--quiet", "--initial-branch=main", *options)

    def git(self, *arguments):
        identity = ["-c", "user.name=Test Author", "-c", "user.email=author@example.com"]
        command = ["git", "-C", self.path, *identity, *arguments]
        return subprocess.check_output(command, text=True).strip()

    def commit(self, files, message="Change"):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(textwrap.dedent(text))
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    @property
    def subject(self):
        return {"kind": "git", "location": str(self.path)}
