"""Which pull request a run belongs to, where only its branch's name says so."""

import re

from perfdb.results.models import Run

# GitHub's merge queue, whose name ends with the commit that the entry was built on; GitLab's train.
GITHUB_QUEUE = re.compile(r"gh-readonly-queue/.+/pr-(?P<number>\d+)-(?P<base>[^/]+)")
GITLAB_TRAIN = re.compile(r"(?:refs/)?merge-requests/(?P<number>\d+)/train")
PULL_REQUEST_REF = re.compile(r"(?:refs/)?(?:pull|merge-requests)/(?P<number>\d+)/(?:head|merge)")


def pull_request_of(run: Run) -> str:
    for pattern in (GITHUB_QUEUE, GITLAB_TRAIN, PULL_REQUEST_REF):
        if found := pattern.fullmatch(run.branch):
            return run.pull_request or found["number"]
    return run.pull_request


def is_queued(run: Run) -> bool:
    """Whether it measured an entry of a merge queue or a merge train."""
    return any(pattern.fullmatch(run.branch) for pattern in (GITHUB_QUEUE, GITLAB_TRAIN))


def built_on(run: Run) -> list[str]:
    """The commits that a queue entry may have been built on, the surest first."""
    named = GITHUB_QUEUE.fullmatch(run.branch)
    parents = run.revision.parents if run.revision else []
    return [*([named["base"]] if named else []), *parents[:1]]


def is_other_work(run: Run, other: Run) -> bool:
    """Whether the two are known to belong to different pull requests or branches."""
    numbers = pull_request_of(run), pull_request_of(other)
    if all(numbers):
        return numbers[0] != numbers[1]
    return bool(run.branch and other.branch) and run.branch != other.branch
