"""How the commits in a worker's copy of a repository descend from one another.

Every commit given here is a full hash that git itself has resolved.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase

from perfdb.measure.document import Commit
from workers.processes.supervisor import CommandFailed
from workers.subjects.repository import Repository


class Ancestry:
    def __init__(self, repository: Repository) -> None:
        self._git = lambda *arguments: repository.git("git", *arguments)

    def merge_base(self, one: str, other: str) -> str | None:
        try:
            return self._git("merge-base", one, other).strip()
        except CommandFailed:
            return None

    def line(self, good: str, bad: str) -> list[str]:
        """From `good` to its descendant `bad`, by first parents wherever they lead to `good`."""
        listed = self._git("rev-list", "--ancestry-path", "--parents", f"{good}..{bad}", "--")
        parents = {commit: rest for commit, *rest in map(str.split, listed.splitlines())}
        line = [bad]
        while line[-1] != good:
            line.append(next(each for each in parents[line[-1]] if each in parents or each == good))
        return line[::-1]

    def merged_by(self, parent: str, commit: str) -> list[str]:
        """The commit's other parents, if they bring anything that `parent` lacks."""
        others = [each for each in self.describe(commit).parents if each != parent]
        return [each for each in others if self.merge_base(parent, each) != each]

    def between(self, good: str, bad: str) -> list[Commit]:
        """What `bad` has and `good` lacks, oldest first."""
        return self._log("--reverse", "--topo-order", f"{good}..{bad}")

    def describe(self, commit: str) -> Commit:
        return self._log("--max-count=1", commit)[0]

    def is_on(self, commit: str, branches: Sequence[str], tips: Sequence[str]) -> bool:
        """Whether a branch that matches one of the patterns, or one of the tips, holds it."""
        options = ["--format=%(refname:lstrip=2)", f"--contains={commit}", "refs/heads"]
        holders = self._git("for-each-ref", *options).splitlines()
        return any(fnmatchcase(name, pattern) for name in holders for pattern in branches) or any(
            self.merge_base(commit, tip) == commit for tip in tips
        )

    def _log(self, *arguments: str) -> list[Commit]:
        layout = "--format=%H%x00%P%x00%ct%x00%an%x00%s"
        listed = self._git("rev-list", "--no-commit-header", layout, *arguments, "--")
        rows = (line.split("\0") for line in listed.split("\n") if line)
        return [
            Commit(
                commit, parents.split(), _to_datetime(time), author or None, subject[:500] or None
            )
            for commit, parents, time, author, subject in rows
        ]


def _to_datetime(seconds: str) -> datetime | None:
    return datetime.fromtimestamp(int(seconds), UTC) if 0 < len(seconds) < 12 else None
