"""Which branch a run is filed under, when its subject names a tag, a commit or nothing."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from perfdb.client.git import is_first_parent
from perfdb.measure.job_specs import Subject
from workers.subjects.repository import Repository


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
