"""Where runs belong: commit, branch and base. Flags win over the file, and the file over git."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache, cached_property
from pathlib import Path

from msgspec.structs import replace

from perfdb.client import git
from perfdb.client.ci_job import CiJob, merge_sides
from perfdb.client.target_branches import Branches
from perfdb.measure import limits
from perfdb.measure.document import Commit, RunDocument
from perfdb.measure.errors import InvalidInput, PerfdbError
from perfdb.measure.times import parse_time, to_utc

COMMIT_ID = re.compile(r"[0-9a-fA-F]{7,64}")
NO_BASE = (
    "this clone does not hold the merge base, so the server will choose a base; "
    "fetch the whole history (fetch-depth: 0), or pass --base"
)
NO_BRANCH = (
    "nothing shows that these results are of a tracked branch, so they are stored as a candidate; "
    "if they belong to a branch's history, pass --branch"
)
WRONG_CHECKOUT = (
    "this job has the target branch checked out, and not pull request {number}, so {effect}. "
    "Check out the pull request's commit before measuring or, if another job measured it, "
    "name that commit with --commit"
)


@dataclass(frozen=True)
class Placement:
    """The command-line flags that say where a run belongs."""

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
    measured_here: bool = False
    """Set when it is certain that the results are of this checkout, and were not downloaded."""
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def _branches(self) -> Branches:
        return Branches(self.repo, self.job, self.is_tracked, self._warn)

    def place(self, runs: list[RunDocument], flags: Placement) -> None:
        """Complete runs that were just measured. Those of a check have `candidate` set."""
        _apply_flags(runs, flags, self.repo)
        job, head = self.job, _describe(self.repo, "HEAD")
        downloaded = job.earlier if self._is_from_earlier_job(runs, head) else None
        if downloaded:
            head = _describe(self.repo, downloaded.commit.id) or downloaded.commit
        elif head is None and job.commit:
            head = Commit(job.commit)
        unnamed = [run for run in runs if run.commit is None]
        starts = [run.started_at for run in unnamed if run.started_at]
        # Runs that lie days apart are a history, and were not all measured at this commit.
        if head and not (starts and max(starts) - min(starts) >= timedelta(days=1)):
            for run in unnamed:
                run.commit = head
        _complete_commits(runs, flags, self.repo)
        bare = any(run.commit and not (run.commit.parents or run.commit.time) for run in runs)
        if bare and job.commit and (reason := git.why_unreadable(self.repo)):
            self._warn(f"the commit's parents and time are unknown, as {reason}")
        one_commit = len({run.commit and run.commit.id for run in runs}) == 1
        for run in runs:
            run.pull_request = run.pull_request or job.pull_request
            if run.commit and not flags.commit and self._is_target(run.commit):
                self._forget_commit(run)
            if job.source_unknown and not (flags.branch or self.measured_here):
                self._keep_out_of_history(run)
            if downloaded and not (run.commit and merge_sides(job, run.commit)):
                run.base = run.base or downloaded.base
            # A branch that is tracked later takes in its runs, but not one with a base of its own.
            run.candidate = run.candidate or bool(flags.base)
            if run.commit and one_commit:
                self._place_commit(run, run.commit, head)
            if run.base and not run.base_ancestors and COMMIT_ID.fullmatch(run.base):
                run.base_ancestors = git.ancestors(self.repo, run.base)

    def _is_from_earlier_job(self, runs: list[RunDocument], head: Commit | None) -> bool:
        earlier = self.job.earlier
        if earlier is None or self.measured_here:
            return False
        starts = [to_utc(run.started_at) for run in runs if run.started_at]
        if starts and earlier.ended_at:
            return min(starts) <= earlier.ended_at
        return head is None or head.id == self.job.default_checkout or self._is_target(head)

    def _is_target(self, commit: Commit) -> bool:
        """Whether a pull request's job has the branch that it is meant for, in place of its own."""
        job = self.job
        if not (job.pull_request and job.default_checkout) or commit.id == job.commit:
            return False
        if commit.id == job.default_checkout:
            return True
        # With the pull request's commit unknown, this could be the main branch of its fork.
        return bool(job.commit and job.target and self._branches.contains(job.target, commit.id))

    def _forget_commit(self, run: RunDocument) -> None:
        number = self.job.pull_request
        if run.candidate:
            effect = "it would compare that branch with itself"
            raise PerfdbError(WRONG_CHECKOUT.format(number=number, effect=effect))
        self._warn(WRONG_CHECKOUT.format(number=number, effect="the run has no commit"))
        run.commit = None

    def _place_commit(self, run: RunDocument, commit: Commit, head: Commit | None) -> None:
        job = self.job
        is_head = head is not None and head.id == commit.id
        # A job may check out another commit than the one that started it, and then lack that one.
        in_clone = git.resolve(self.repo, commit.id) is not None
        elsewhere = in_clone and not self._is_jobs_commit(commit)
        if job.pull_request or not elsewhere:
            run.branch = run.branch or job.branch
        if not run.branch and git.resolve(self.repo, "HEAD") == commit.id:
            run.branch = self._checked_out_branch(run, commit, elsewhere)
        if run.pull_request and (sides := merge_sides(job, commit)):
            run.base = run.base or sides.base
            if sides.own != commit.id:
                run.commit = _describe(self.repo, sides.own) or Commit(sides.own)
        if run.base or not (is_head or COMMIT_ID.fullmatch(commit.id)):
            return
        if not (run.branch or run.pull_request):
            run.branch = self._branches.containing_branch(commit.id)
        is_history = bool(run.branch and not run.pull_request and self.is_tracked(run.branch))
        if run.candidate or not is_history:
            self._find_base(run, commit, is_head, is_history)
        elif not run.base_ancestors:
            run.base_ancestors = self._branches.shared_with_default(commit.id, str(run.branch))
        if elsewhere and not (run.base or run.branch or run.pull_request):
            self._keep_out_of_history(run)

    def _find_base(self, run: RunDocument, commit: Commit, is_head: bool, is_history: bool) -> None:
        base = self.job.base if is_head and self._is_jobs_commit(commit) else None
        base = base or self._branches.merge_base(commit.id, run.branch, is_history)
        if base == commit.id and not (run.branch or run.pull_request or run.candidate):
            # The default branch holds it, and a run that names no branch goes there.
            return
        if base == commit.id and run.pull_request and run.branch == self.job.target:
            # This is a fork's own main branch, so the merge base with it says nothing.
            base = None
        elif base == commit.id or (is_history and not base):
            # The branch's history may hold this very commit, which is no base for itself.
            run.base = commit.parents[0] if commit.parents else None
            return
        run.base = base
        if is_head and not base and (run.branch or run.pull_request):
            self._warn(NO_BASE)

    def _is_jobs_commit(self, commit: Commit) -> bool:
        named = self.job.commit
        if not named or commit.id.startswith(named):
            return True
        return git.resolve(self.repo, named) == commit.id

    def _checked_out_branch(self, run: RunDocument, commit: Commit, elsewhere: bool) -> str | None:
        branch = git.current_branch(self.repo)
        # A job can merge a pull request into its own copy of a tracked branch.
        joins_history = branch and not run.pull_request and self.is_tracked(branch)
        if elsewhere and joins_history and not self._branches.contains(str(branch), commit.id):
            self._keep_out_of_history(run)
        return branch

    def _keep_out_of_history(self, run: RunDocument) -> None:
        if not run.candidate:
            self._warn(NO_BRANCH)
        run.candidate = True

    def _warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)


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
    tags = defaultdict(list)
    for name, commit in git.tags(repo).items():
        tags[commit].append(name)
    for run in runs:
        if given := run.commit:
            found = known(given.id) or given
            run.commit = replace(
                found,
                parents=parents or given.parents or found.parents,
                time=time or given.time or found.time,
                author=given.author or found.author,
                message=given.message or found.message,
                tags=list(dict.fromkeys(given.tags + tags[found.id]))[: limits.TAGS],
            )
        elif time or parents:
            raise InvalidInput("--parents and --commit-time need a commit", "--commit")


def _describe(repo: Path, ref: str) -> Commit | None:
    try:
        return git.describe_commit(repo, ref)
    except git.GitError:
        return None
