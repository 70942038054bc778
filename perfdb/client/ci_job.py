"""What a CI system says about a job, in terms that are the same for all of them, and the commits
that it makes by applying a pull request to its target."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from perfdb.measure.document import Commit

Variables = Mapping[str, str]

# GitHub names a merge queue's branch after its target, its pull request and its parent commit.
QUEUE_BRANCH = re.compile(r"gh-readonly-queue/(.+)/pr-(\d+)-([0-9a-f]{40,64})")
# The subjects of GitHub's and Jenkins' test merges -> which parent is the pull request's.
TEST_MERGES = {
    re.compile(r"Merge [0-9a-f]{40,64} into [0-9a-f]{40,64}"): 1,
    re.compile(r"Merge commit '[0-9a-f]{40,64}' into HEAD"): 0,
}


@dataclass(frozen=True)
class EarlierJob:
    """The job whose end started this one, and whose results this one may only be posting."""

    commit: Commit
    base: str | None
    """For a pull request, the commit that its test merge was made on."""
    ended_at: datetime | None


@dataclass(frozen=True)
class CiJob:
    commit: str | None = None
    """The commit that the job is for. For a pull request this may be a test merge."""
    branch: str | None = None
    pull_request: str | None = None
    target: str | None = None
    """The branch that the change is meant for, or else the default branch."""
    head: str | None = None
    """The pull request's own newest commit."""
    base: str | None = None
    """The commit to compare `commit` with, where the system states it."""
    knows_target: bool = False
    """Whether `target` is the pull request's own, and not a guess."""
    merged: bool = False
    """Whether the system made `commit` by applying the pull request to its target."""
    queued: bool = False
    """Whether `commit` is in a merge queue, where the next entry is built on it."""
    squashed: bool = False
    default_checkout: str | None = None
    """For events that check out the default branch whatever they are about: that commit."""
    earlier: EarlierJob | None = None
    source_unknown: bool = False
    """The event does not say which code downloaded results are of."""
    reuses_clone: bool = False
    """The clone may be left from an earlier job, with the branches as they were then."""


def with_merge_queue(job: CiJob) -> CiJob:
    """Any CI system may be building a branch of GitHub's merge queue."""
    if not (entry := QUEUE_BRANCH.fullmatch(job.branch or "")):
        return job
    target, number, parent = entry.groups()
    base = job.base or parent
    return replace(
        job, pull_request=number, target=target, knows_target=True, base=base, queued=True
    )


class MergeSides(NamedTuple):
    own: str
    """The commit to file the run under. In a queue that is the merge, the next entry's base."""
    base: str


def merge_sides(job: CiJob, commit: Commit) -> MergeSides | None:
    """None unless the commit is a test merge, and its parents show what it was made on."""
    if commit.id == job.head:
        return None
    if job.merged and commit.id == job.commit:
        # After a squash or a rebase, the pull request's own commit is not among the parents.
        if len(commit.parents) == 2 or (commit.parents and job.squashed):
            return MergeSides(commit.id if job.queued else job.head or commit.id, commit.parents[0])
        return None
    if len(commit.parents) != 2 or job.queued:
        return None
    sides = [side for text, side in TEST_MERGES.items() if text.fullmatch(commit.message or "")]
    if job.head in commit.parents:
        sides = [commit.parents.index(str(job.head))]
    return MergeSides(commit.parents[sides[0]], commit.parents[1 - sides[0]]) if sides else None
