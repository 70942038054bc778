"""What a git repository knows about a commit. CI clones are shallow, and often detached."""

import os
import subprocess
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from perfdb.measure import limits
from perfdb.measure.document import Commit
from perfdb.measure.errors import PerfdbError

MAX_ANCESTORS = 500
MAX_REMOTE_SECONDS = 120


class GitError(PerfdbError):
    """Git is missing, or does not know what it was asked about."""


def describe_commit(repo: Path, ref: str) -> Commit:
    """The commit that `ref` names, with its commit time, author and subject."""
    commit_id = resolve(repo, ref)
    if commit_id is None:
        raise GitError(f"{ref!r} is not a commit in {repo}")
    # `git log` hides the parents of a shallow clone's oldest commit; the object still has them.
    head, _, message = run(repo, "cat-file", "commit", commit_id).partition("\n\n")
    headers = [line.partition(" ")[::2] for line in head.split("\n")]
    people = dict(headers)
    author, _, rest = people.get("author", "").partition("<")
    return Commit(
        id=commit_id,
        parents=[value for key, value in headers if key == "parent"][: limits.PARENTS],
        time=_commit_time(people.get("committer", "")),
        author=author.strip() or None,
        author_email=rest.partition(">")[0].strip() or None,
        message=message.strip().partition("\n")[0] or None,
    )


def resolve(repo: Path, ref: str) -> str | None:
    """The full id of a commit that this clone holds."""
    options = ["--verify", "--quiet", "--end-of-options"]
    return _git_or_none(repo, "rev-parse", *options, f"{ref}^{{commit}}")


def why_unreadable(repo: Path) -> str | None:
    """Git's error for the folder, if any: it is not a clone, or belongs to another user."""
    try:
        run(repo, "rev-parse", "--git-dir")
    except GitError as error:
        return str(error).partition("\n")[0]
    return None


def is_shallow(repo: Path) -> bool:
    return _git_or_none(repo, "rev-parse", "--is-shallow-repository") == "true"


def current_branch(repo: Path) -> str | None:
    name = _git_or_none(repo, "symbolic-ref", "--quiet", "HEAD")
    return name and name.removeprefix("refs/heads/")


def default_branches(repo: Path) -> list[str]:
    """Names that the main line may have, likeliest first."""
    named = _git_or_none(repo, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
    # The remote's HEAD is last: a clone of one branch, or of a work tree, points it at that branch.
    return ["main", "master", *([named.removeprefix("refs/remotes/origin/")] if named else [])]


def branches(repo: Path) -> list[str]:
    """The remote's, then those that only this clone has."""
    remote = _git_or_none(
        repo, "for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes/origin"
    )
    local = _git_or_none(repo, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
    names = dict.fromkeys([*(remote or "").split(), *(local or "").split()])
    return [name for name in names if name != "HEAD"]


def tags(repo: Path) -> dict[str, str]:
    """By name, the commit of each tag. A name that is past the service's limit is left out."""
    fields = "%(refname:lstrip=2) %(objecttype) %(objectname) %(*objecttype) %(*objectname)"
    listed = _git_or_none(repo, "for-each-ref", f"--format={fields}", "refs/tags") or ""
    rows = (line.split() for line in listed.splitlines())
    return {r[0]: r[-1] for r in rows if r[-2] == "commit" and len(r[0]) <= limits.LABEL_CHARS}


def branch_tip(repo: Path, branch: str) -> str | None:
    """The remote's branch comes first: a local one goes stale."""
    return resolve(repo, f"refs/remotes/origin/{branch}") or resolve(repo, f"refs/heads/{branch}")


def fetch_tip(repo: Path, branch: str) -> str | None:
    """The branch's newest commit on the remote, fetched if need be. No ref of the clone moves.

    None where there is nothing to bring up to date. Raises GitError if the remote does not answer.
    """
    # A shallow clone that never had the branch would download its whole history.
    has_remote = _git_or_none(repo, "remote", "get-url", "origin")
    if not has_remote or (is_shallow(repo) and not branch_tip(repo, branch)):
        return None
    ref = f"refs/heads/{branch}"
    listed = run(repo, "ls-remote", "origin", ref, remote=True)
    tip = {name: commit for commit, name in map(str.split, listed.splitlines())}.get(ref)
    if tip and not resolve(repo, tip):
        options = ["--quiet", "--no-tags", "--no-recurse-submodules", "--refmap="]
        run(repo, "fetch", *options, "origin", ref, remote=True)
    return tip and resolve(repo, tip)


def merge_base(repo: Path, commit_id: str, *tips: str) -> str | None:
    """The nearest ancestor of the commit, or itself, that one of the tips holds."""
    return _git_or_none(repo, "merge-base", "--end-of-options", commit_id, *tips) if tips else None


def is_first_parent(repo: Path, commit_id: str, tip: str) -> bool:
    """Whether a branch was once at this commit, and did not merely merge it."""
    if merge_base(repo, commit_id, tip) != commit_id:
        return False
    between = f"{commit_id}..{tip}"
    later = _git_or_none(repo, "rev-list", "--first-parent", "--parents", between, "--")
    return not later or later.splitlines()[-1].split()[1:2] == [commit_id]


def ancestors(repo: Path, ref: str) -> list[str]:
    """The commits before `ref`, nearest first, as far as this clone reaches."""
    commit_id = resolve(repo, ref)
    if commit_id is None:
        return []
    options = ["--first-parent", f"--max-count={MAX_ANCESTORS}"]
    line = run(repo, "rev-list", *options, commit_id, "--").split()
    return line[1:] + describe_commit(repo, line[-1]).parents[:1]


def _commit_time(person: str) -> datetime | None:
    try:
        return datetime.fromtimestamp(int(person.rpartition(">")[2].split()[0]), UTC)
    except (ValueError, IndexError, OverflowError, OSError):
        return None


def _git_or_none(repo: Path, *arguments: str) -> str | None:
    try:
        return run(repo, *arguments).strip() or None
    except GitError:
        return None


def run(
    repo: Path,
    *arguments: str,
    remote: bool = False,
    variables: Mapping[str, str] = {},
    text: str = "",
) -> str:
    """Git's output. `text` is its input."""
    try:
        done = subprocess.run(
            ["git", "-C", str(repo), *arguments],
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            # Nobody is there to type a password, for git or for ssh.
            env=os.environ | {"GIT_TERMINAL_PROMPT": "0", **variables},
            start_new_session=remote,
            timeout=MAX_REMOTE_SECONDS if remote else None,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise GitError(f"cannot run git: {error}") from None
    if done.returncode:
        raise GitError(f"git {arguments[0]} failed: {done.stderr.strip()}")
    return done.stdout
