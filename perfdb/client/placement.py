"""Where runs belong: commit, branch and base. Flags win over the file, and the file over git."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from perfdb.client import git
from perfdb.client.ci import CiJob
from perfdb.measure.document import Commit, RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.times import parse_time

COMMIT_ID = re.compile(r"[0-9a-fA-F]{7,64}")
# The subjects of GitHub's and Jenkins' test merges -> which parent is the pull request's.
TEST_MERGES = {
    re.compile(r"Merge [0-9a-f]{40,64} into [0-9a-f]{40,64}"): 1,
    re.compile(r"Merge commit '[0-9a-f]{40,64}' into HEAD"): 0,
}
NO_BASE = (
    "this clone does not hold the merge base, so the server will choose a base; "
    "fetch the whole history (fetch-depth: 0), or pass --base"
)


@dataclass(frozen=True)
class Placement:
    """What the user said."""

    suite: str | None = None
    environment: str | None = None
    branch: str | None = None
    commit: str | None = None
    parents: str | None = None
    commit_time: str | None = None
    base: str | None = None


@dataclass
class Checkout:
    """A clone and its CI job. `is_tracked` says whether a branch has a history on the server."""

    repo: Path
    job: CiJob
    is_tracked: Callable[[str], bool]
    warnings: list[str] = field(default_factory=list)

    def place(self, runs: list[RunDocument], flags: Placement) -> None:
        """Complete runs that were just measured here."""
        _apply_flags(runs, flags, self.repo)
        head = _describe(self.repo, "HEAD") or (
            Commit(self.job.commit) if self.job.commit else None
        )
        unnamed = [run for run in runs if run.commit is None]
        starts = [run.started_at for run in unnamed if run.started_at]
        # Runs that lie days apart are a history, and were not all measured at this commit.
        if head and not (starts and max(starts) - min(starts) >= timedelta(days=1)):
            for run in unnamed:
                run.commit = head
        _complete_commits(runs, flags, self.repo)
        bare = any(run.commit and not (run.commit.parents or run.commit.time) for run in runs)
        if bare and self.job.commit and (reason := git.why_unreadable(self.repo)):
            self.warnings.append(f"the commit's parents and time are unknown, as {reason}")
        one_commit = len({run.commit and run.commit.id for run in runs}) == 1
        for run in runs:
            run.pull_request = run.pull_request or self.job.pull_request
            if run.commit and one_commit:
                self._place_commit(run, run.commit, head)
            if run.base and not run.base_ancestors and COMMIT_ID.fullmatch(run.base):
                run.base_ancestors = git.ancestors(self.repo, run.base)

    def _place_commit(self, run: RunDocument, commit: Commit, head: Commit | None) -> None:
        job = self.job
        is_head = head is not None and head.id == commit.id
        # A job may check out another commit than the one that started it.
        trigger = git.resolve(self.repo, job.commit) if job.commit else None
        elsewhere = trigger not in (None, commit.id) and git.resolve(self.repo, commit.id)
        if job.pull_request or not elsewhere:
            run.branch = run.branch or job.branch
        if is_head:
            run.branch = run.branch or git.current_branch(self.repo)
        if run.pull_request and (merged := self._unmerge(commit)):
            run.commit, run.base = merged[0], run.base or merged[1]
        if run.base or not (is_head or COMMIT_ID.fullmatch(commit.id)):
            return
        if run.branch and not run.pull_request and self.is_tracked(run.branch):
            return
        targets = [job.target] if job.target else []
        targets += [] if job.target and job.pull_request else git.default_branches(self.repo)
        for target in targets:
            base = git.merge_base(self.repo, commit.id, target)
            if base == commit.id and not (run.branch or run.pull_request):
                # A detached commit of the main line.
                run.branch = target if self.is_tracked(target) else None
                return
            # A fork's own main branch is no evidence of where it left ours.
            if base and not (base == commit.id and target == run.branch):
                run.base = (is_head and job.base) or base
                return
        run.base = job.base if is_head else None
        if is_head and not run.base and (run.branch or run.pull_request):
            self.warnings.append(NO_BASE)

    def _unmerge(self, commit: Commit) -> tuple[Commit, str] | None:
        """For a test merge: the pull request's own commit, and the commit it was merged with."""
        if len(commit.parents) != 2:
            return None
        sides = [side for text, side in TEST_MERGES.items() if text.fullmatch(commit.message or "")]
        if self.job.head in commit.parents:
            sides = [commit.parents.index(str(self.job.head))]
        if not sides or commit.id == self.job.head:
            return None
        own, other = commit.parents[sides[0]], commit.parents[1 - sides[0]]
        return _describe(self.repo, own) or Commit(own), other


def place_history(runs: list[RunDocument], flags: Placement, repo: Path) -> None:
    """Complete old runs. The clone adds to the commits that they name, and nothing else."""
    _apply_flags(runs, flags, repo)
    _complete_commits(runs, flags, repo)


def full_id(repo: Path, name: str) -> str:
    """The id of a commit that a user named by ref or short id; any other name is kept."""
    # A build number such as 1234 would match a commit only by chance.
    too_short = re.fullmatch(r"\d{1,6}", name)
    return name if too_short else git.resolve(repo, name) or name


def _apply_flags(runs: list[RunDocument], flags: Placement, repo: Path) -> None:
    if flags.commit and len({run.commit.id for run in runs if run.commit}) > 1:
        raise InvalidInput("the files hold runs of several commits; leave it out", "--commit")
    commit = flags.commit and full_id(repo, flags.commit)
    base = flags.base and full_id(repo, flags.base)
    for run in runs:
        run.suite = flags.suite or run.suite
        run.environment = flags.environment or run.environment
        run.branch = flags.branch or run.branch
        if commit and not (run.commit and run.commit.id == commit):
            run.commit = Commit(commit)
        if base and base != run.base:
            run.base, run.base_ancestors = base, []


def _complete_commits(runs: list[RunDocument], flags: Placement, repo: Path) -> None:
    known = cache(lambda name: _describe(repo, name) if COMMIT_ID.fullmatch(name) else None)
    time = parse_time(flags.commit_time, "--commit-time") if flags.commit_time else None
    parents = [full_id(repo, name) for name in (flags.parents or "").replace(",", " ").split()]
    for run in runs:
        if given := run.commit:
            found = known(given.id) or given
            run.commit = replace(
                found,
                parents=parents or given.parents or found.parents,
                time=time or given.time or found.time,
                author=given.author or found.author,
                message=given.message or found.message,
            )
        elif time or parents:
            raise InvalidInput("--parents and --commit-time need a commit", "--commit")


def _describe(repo: Path, ref: str) -> Commit | None:
    try:
        return git.describe_commit(repo, ref)
    except git.GitError:
        return None
