"""Lists the commits that a backfill may measure. Only a worker can reach the repository."""

import threading
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from perfdb.measure.errors import PerfdbError
from perfdb.measure.job_specs import ListingSpec
from perfdb.measure.worker_protocol import MAX_LISTED_COMMITS, Listing, Login
from workers.processes.log import Log
from workers.processes.supervisor import Supervisor
from workers.subjects.ancestry import Ancestry, TrackedBranches, choose_branch
from workers.subjects.repository import Repository

TIMEOUT_SECONDS = 3600.0
DEFAULT_SPAN = timedelta(days=365)


def list_commits(
    spec: ListingSpec, cache: Path, stop: threading.Event, log: Log, logins: Sequence[Login]
) -> Listing:
    with Supervisor(stop, TIMEOUT_SECONDS, log, logins) as supervisor:
        repository = Repository(spec.subject.location, cache, supervisor)
        ancestry = Ancestry(repository)
        old, _, new = spec.range.rpartition("..")
        head, branch = repository.fetch(spec.subject.ref)
        tip, tip_branch = repository.fetch(new) if new else (head, branch)
        subject = spec.subject
        if ancestry.merge_base(tip, head) != tip:
            branch, subject = tip_branch, replace(subject, ref=new)
        tracked = TrackedBranches(spec.default_branch, spec.branches)
        branch = branch or choose_branch(repository, subject, tip, tracked)
        if not (branch or subject.follows_head):
            raise PerfdbError(f"no branch holds {new or subject.ref}")
        limits = [f"--max-count={MAX_LISTED_COMMITS + 1}"]
        if old:
            limits.append(f"^{repository.fetch(old)[0]}")
        elif not spec.range:
            newest = ancestry.describe(tip).time or datetime.now(UTC)
            limits.append(f"--max-age={max(int((newest - DEFAULT_SPAN).timestamp()), 0)}")
        commits = ancestry.first_parents(tip, *limits)
    if not commits:
        raise PerfdbError(f"the range {spec.range} holds no commit; write it as OLD..NEW")
    if len(commits) > MAX_LISTED_COMMITS:
        raise PerfdbError(f"the range holds over {MAX_LISTED_COMMITS:,} commits; split it")
    return Listing(commits, head, branch)
