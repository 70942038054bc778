"""The branches of a job's clone: which of them holds a commit, and where a commit left them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from perfdb.client import git
from perfdb.client.ci_job import CiJob

# Enough to reach a commit that a nightly run measured. They are stored with each run.
MAX_SHARED_COMMITS = 100
STALE_BRANCH = (
    "origin/{branch} may be out of date and could not be fetched, so the base may be too old; "
    "run `git fetch origin {branch}` first, or pass --base"
)


@dataclass
class Branches:
    repo: Path
    job: CiJob
    is_tracked: Callable[[str], bool]
    warn: Callable[[str], None]
    _tips: dict[str, str | None] = field(default_factory=dict, init=False)

    def contains(self, branch: str, commit: str) -> bool:
        tip = self._tip(branch)
        return bool(tip and git.merge_base(self.repo, commit, tip) == commit)

    def containing_branch(self, commit: str) -> str | None:
        """For a detached commit. A branch that was at it comes before one that merged it."""
        targets = self._targets()
        # A project that tracks none of these knows the default branch by another name.
        if not any(map(self.is_tracked, targets)):
            return None
        return min(
            (name for name in targets if self.contains(name, commit)),
            key=lambda name: (
                not self.is_tracked(name),
                not git.is_first_parent(self.repo, commit, str(self._tip(name))),
            ),
            default=None,
        )

    def merge_base(self, commit: str, branch: str | None, is_history: bool) -> str | None:
        """With the pull request's target, the commit's own tracked branch, or the nearest one."""
        if self.job.knows_target:
            targets = [str(self.job.target)]
        elif is_history:
            targets = [str(branch)]
        else:
            # A clone of one branch takes that for the default.
            targets = [name for name in self._targets() if name != branch or self.is_tracked(name)]
        return git.merge_base(self.repo, commit, *filter(None, map(self._tip, targets)))

    def shared_with_default(self, commit: str, branch: str) -> list[str]:
        """Where another tracked branch left the default one, and the commits before that."""
        others = [] if branch in (names := self._default_names()) else names
        tips = [tip for name in others if (tip := git.branch_tip(self.repo, name))]
        fork = git.merge_base(self.repo, commit, *tips[:1])
        return [fork, *git.ancestors(self.repo, fork)][:MAX_SHARED_COMMITS] if fork else []

    def _targets(self) -> list[str]:
        """The default branch, and the other tracked ones that this clone has."""
        default = next(filter(self._tip, self._default_names()), None)
        tracked = [name for name in git.branches(self.repo) if self.is_tracked(name)]
        return list(dict.fromkeys([default, *tracked] if default else tracked))

    def _default_names(self) -> list[str]:
        return [self.job.target] if self.job.target else git.default_branches(self.repo)

    def _tip(self, branch: str) -> str | None:
        if branch not in self._tips:
            self._tips[branch] = self._fetch(branch) or git.branch_tip(self.repo, branch)
        return self._tips[branch]

    def _fetch(self, branch: str) -> str | None:
        # Only these, as a project may track dozens of release branches.
        if not (self.job.reuses_clone and branch in (self.job.branch, *self._default_names())):
            return None
        try:
            return git.fetch_tip(self.repo, branch)
        except git.GitError:
            # Git's error is left out, as it may contain the remote's credentials.
            if git.branch_tip(self.repo, branch):
                self.warn(STALE_BRANCH.format(branch=branch))
            return None
