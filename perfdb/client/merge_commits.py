"""Commits that a CI system makes by applying a pull request to its target."""

import re
from typing import NamedTuple

from perfdb.client.ci_job import CiJob
from perfdb.measure.document import Commit

# The subjects of GitHub's and Jenkins' test merges -> which parent is the pull request's.
TEST_MERGES = {
    re.compile(r"Merge [0-9a-f]{40,64} into [0-9a-f]{40,64}"): 1,
    re.compile(r"Merge commit '[0-9a-f]{40,64}' into HEAD"): 0,
}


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
