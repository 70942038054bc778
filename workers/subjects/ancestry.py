"""How the commits in a worker's copy of a repository descend from one another, and which branch a
run is filed under. Every commit given here is a full hash that git itself has resolved.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import NamedTuple

from perfdb.client.git import is_first_parent
from perfdb.measure.document import Commit
from perfdb.measure.job_specs import Subject
from workers.processes.supervisor import CommandFailed
from workers.subjects.repository import Repository


class Ancestry:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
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

    def first_parents(self, tip: str, *limits: str) -> list[Commit]:
        """Oldest first. `limits` are arguments of `git rev-list`."""
        return self._log("--first-parent", *limits, tip)[::-1]

    def describe(self, commit: str) -> Commit:
        return self._log("--max-count=1", commit)[0]

    def is_on(self, commit: str, branches: Sequence[str], tips: Sequence[str]) -> bool:
        """Whether a branch that matches one of the patterns, or one of the tips, holds it."""
        holders = _branches(self._repository, f"--contains={commit}")
        on_branch = any(fnmatchcase(name, pattern) for name in holders for pattern in branches)
        return on_branch or any(self.merge_base(commit, tip) == commit for tip in tips)

    def _log(self, *arguments: str) -> list[Commit]:
        layout = "--format=%H%x00%P%x00%ct%x00%an%x00%s"
        listed = self._git("rev-list", "--no-commit-header", layout, *arguments, "--")
        rows = (line.split("\0") for line in listed.split("\n") if line)
        return [
            Commit(commit, parents.split(), _to_datetime(time), author or None, title[:500] or None)
            for commit, parents, time, author, title in rows
        ]


def _to_datetime(seconds: str) -> datetime | None:
    return datetime.fromtimestamp(int(seconds), UTC) if 0 < len(seconds) < 12 else None


class TrackedBranches(NamedTuple):
    """The project's settings."""

    default_branch: str
    patterns: list[str]

    def includes(self, branch: str) -> bool:
        return branch == self.default_branch or any(fnmatchcase(branch, p) for p in self.patterns)


def choose_branch(
    repository: Repository, subject: Subject, commit: str, tracked: TrackedBranches
) -> str | None:
    """A tracked branch that holds the commit if there is one, and else an untracked name or None.

    For the repository's own default branch, None stands for the project's.
    """
    default = repository.default_branch()
    # A project that tracks no branch of this repository knows its default one by another name.
    unknown = not any(map(tracked.includes, _branches(repository)))
    if subject.follows_head:
        return None if unknown else default
    holders = _branches(repository, f"--contains={commit}")
    if unknown and default in holders:
        return tracked.default_branch or None

    def preference(name: str) -> tuple[bool, ...]:
        # A release branch that was merged back is still preferred for its own commits.
        was_at_it = is_first_parent(repository.mirror, commit, f"refs/heads/{name}")
        return was_at_it, name == tracked.default_branch, name == default

    if with_history := list(filter(tracked.includes, holders)):
        return max(with_history, key=preference)
    tag = f"tags/{subject.ref.removeprefix('refs/').removeprefix('tags/')}"
    is_tag = repository.find(f"refs/{tag}") == commit
    if is_tag and (tracked.includes(tag) or not holders):
        return tag
    return max(holders, key=preference, default=None)


def _branches(repository: Repository, *filters: str) -> list[str]:
    layout = "--format=%(refname:lstrip=2)"
    return repository.git("git", "for-each-ref", layout, *filters, "refs/heads").splitlines()
