"""The commit to measure HEAD against. In a shallow clone it is fetched, and no ref moves."""

import contextlib
import re
from collections.abc import Callable
from pathlib import Path

from perfdb.client import git
from perfdb.client.ci_job import CiJob, merge_sides
from perfdb.client.target_branches import Branches
from perfdb.measure.display import short_commit
from perfdb.measure.document import Commit
from perfdb.measure.errors import InvalidInput, PerfdbError

DEEPEN = ("--deepen=50", "--deepen=500", "--deepen=5000", "--unshallow")


class NoBase(PerfdbError):
    """There is nothing to compare with."""


def named_base(repo: Path, head: Commit, name: str) -> str:
    """The merge base with a branch, tag or commit of the clone or of its remote."""
    tip = git.resolve(repo, name) or git.branch_tip(repo, name)
    tip = tip or _fetch_ref(repo, name.removeprefix("origin/"))
    if steps := not tip and re.fullmatch(r"(HEAD|@)(~\d*|\^)+", name):
        with contextlib.suppress(git.GitError):
            _fetch(repo, DEEPEN[0], head.id)
        tip = git.resolve(repo, steps[0])
    if not tip:
        raise InvalidInput(f"neither this clone nor its remote has {name[:100]!r}", "--base")
    return _merge_base(repo, head.id, tip, name)


def usual_base(
    repo: Path, head: Commit, job: CiJob, branch: str | None, is_tracked: Callable[[str], bool]
) -> str:
    """What a test merge was made on, or else the merge base with the branch that HEAD is for."""
    sides = merge_sides(job, head)
    if stated := sides.base if sides else job.commit == head.id and job.base:
        return fetch_commit(repo, stated)
    is_history = bool(branch and not job.pull_request and is_tracked(branch))
    branches = Branches(repo, job, is_tracked, lambda warning: None)
    if not git.is_shallow(repo) and (base := branches.merge_base(head.id, branch, is_history)):
        return base
    names = [branch] if is_history else [job.target] if job.target else _default_branches(repo)
    for name in filter(None, names):
        if tip := _fetch_ref(repo, f"refs/heads/{name}") or git.branch_tip(repo, name):
            return _merge_base(repo, head.id, tip, name)
    raise NoBase(f"there is no branch {names[0]}, here or at the remote; name one with --base")


def fetch_commit(repo: Path, commit: str) -> str:
    if not git.resolve(repo, commit):
        with contextlib.suppress(git.GitError):
            _fetch(repo, "--depth=1", commit)
    # Some servers give out only what a branch leads to.
    deepen_until(repo, lambda: bool(git.resolve(repo, commit)))
    if found := git.resolve(repo, commit):
        return found
    raise NoBase(f"{short_commit(commit)} is not in this clone, and could not be fetched")


def deepen_until(repo: Path, enough: Callable[[], bool], *tips: str) -> None:
    """Fetch ever more of a shallow clone's history."""
    for depth in DEEPEN:
        if enough() or not git.is_shallow(repo):
            return
        with contextlib.suppress(git.GitError):
            _fetch(repo, depth, *(tips or ["HEAD"]))


def has_all_between(repo: Path, one: str, other: str) -> bool:
    """Whether the clone holds their histories down to where they meet. Else a nearer merge base
    may be hidden."""
    if not git.merge_base(repo, one, other):
        return False
    apart = git.run(repo, "rev-list", "--max-parents=0", f"{one}...{other}", "--").split()
    return not any(git.describe_commit(repo, commit).parents for commit in apart)


def _merge_base(repo: Path, head: str, tip: str, name: str) -> str:
    deepen_until(repo, lambda: has_all_between(repo, head, tip), tip)
    deepen_until(repo, lambda: has_all_between(repo, head, tip))
    if base := git.merge_base(repo, head, tip):
        return base
    cause = "the rest could not be fetched" if git.is_shallow(repo) else "name another with --base"
    raise NoBase(f"HEAD and {name} have no history in common in this clone; {cause}")


def _default_branches(repo: Path) -> list[str]:
    with contextlib.suppress(git.GitError):
        listed = git.run(repo, "ls-remote", "--symref", "origin", "HEAD", remote=True)
        named = re.findall(r"^ref: refs/heads/(\S+)\tHEAD$", listed, re.MULTILINE)
        # Last, as the HEAD of a remote that is a working tree is whatever is checked out there.
        return ["main", "master", *(name for name in named if name != git.current_branch(repo))]
    return git.default_branches(repo)


def _fetch_ref(repo: Path, name: str) -> str | None:
    """The commit that the remote has under this name. Errors are left out: they may hold its
    credentials."""
    with contextlib.suppress(git.GitError):
        listed = git.run(repo, "ls-remote", "--end-of-options", "origin", name, remote=True)
        refs = {ref: commit for commit, ref in map(str.split, listed.splitlines())}
        spellings = (name, f"refs/tags/{name}", f"refs/heads/{name}")
        tip = next((refs[each] for each in spellings if each in refs), name)
        if not git.resolve(repo, tip):
            _fetch(repo, "--depth=1", name)
        return git.resolve(repo, tip)
    return None


def _fetch(repo: Path, depth: str, *refs: str) -> None:
    options = ["--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc", "--refmap="]
    # A depth would make a whole clone shallow.
    options += [depth] if git.is_shallow(repo) else []
    git.run(repo, "fetch", *options, "--end-of-options", "origin", *refs, remote=True)
