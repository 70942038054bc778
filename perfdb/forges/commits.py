"""Fills in what uploads left out of their commits: parents, time, title and author."""

from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Max, Q
from msgspec.structs import replace

from perfdb.client.forges.base import GIT_HASH
from perfdb.client.forges.http import ForgeRefused
from perfdb.forges.models import Connection, ForgeTask
from perfdb.forges.remote import Remote
from perfdb.measure.codec import check_text
from perfdb.measure.document import Commit
from perfdb.measure.errors import InvalidInput
from perfdb.projects.locks import locked
from perfdb.results.bulk import among
from perfdb.results.commit_order import place
from perfdb.results.models import Revision, Run
from perfdb.results.stale_verdicts import mark_stale

BATCH = 20
# A long history is described slowly, so that it leaves most of the rate limit to verdicts.
BATCH_PAUSE = timedelta(minutes=1)


def describe_new_commits(remote: Remote, task: ForgeTask) -> timedelta | None:
    """Oldest first: the rest are ordered by when they were measured, and so stay after them."""
    new = remote.project.revisions.filter(id__gt=remote.connection.described_up_to)
    last = new.aggregate(last=Max("id"))["last"] or remote.connection.described_up_to
    lacking = Q(parents=[]) | Q(time=None) | Q(message="") | Q(author="")
    hashes = new.filter(lacking, id__lte=last, commit__regex=f"^{GIT_HASH.pattern}$")
    batch = list(hashes.order_by("id")[:BATCH])
    if count := _describe(remote, batch):
        task.outcome = f"Filled in {count:,}"
    is_full = len(batch) == BATCH
    done = batch[-1].pk if is_full else last
    Connection.objects.filter(pk=remote.connection.pk).update(described_up_to=done)
    return BATCH_PAUSE if is_full else None


def describe_candidate(remote: Remote, runs: Sequence[Run]) -> None:
    """A candidate that names no base needs its ancestry before it is judged."""
    revision = runs[0].revision
    if revision and not all(run.base for run in runs):
        known = remote.project.revisions.filter(among("commit", revision.parents))
        if not known.exists() and _describe(remote, [revision]):
            for run in runs:
                run.refresh_from_db()


def _describe(remote: Remote, revisions: Sequence[Revision]) -> int:
    """How many of them the forge knows."""
    listed: dict[str, Commit] = {}
    found: list[tuple[Commit, Revision]] = []
    for revision in reversed(revisions):
        name = revision.commit
        if not any(each.startswith(name) for each in listed):
            listed |= {each.id: each for each in history_of(remote, name)}
        if commit := next((listed[each] for each in listed if each.startswith(name)), None):
            # Beside short ids, full ones would name parents that never arrive.
            own = commit if commit.id == name else replace(commit, id=name, parents=[])
            found.append((own, revision))
    if not found:
        return 0
    stored = remote.project.revisions.filter(among("commit", listed))
    known, measured = set(stored.values_list("commit", flat=True)), []
    for commit, revision in found:
        between = _down_to_known(commit, listed, known)
        known.update(each.id for each in between)
        measured += [(each, revision.first_measured_at) for each in (commit, *between)]
    if not remote.may_show_repository:
        measured = [(Commit(each.id, each.parents, each.time), at) for each, at in measured]
    with locked(remote.project.pk) as project:
        place(project, measured)
        mark_stale(Q(among("run__revision", [revision.pk for _, revision in found])))
    return len(found)


def history_of(remote: Remote, name: str) -> list[Commit]:
    """Empty if the repository has no such commit."""
    try:
        return list(map(_storable, remote.forge.history(name)))
    except ForgeRefused as error:
        if error.status not in (400, 404, 409, 422):
            raise
        return []


def _storable(commit: Commit) -> Commit:
    try:
        check_text([commit.author, commit.author_email, commit.message])
    except InvalidInput:
        return Commit(commit.id, commit.parents, commit.time)
    return commit


def _down_to_known(commit: Commit, listed: dict[str, Commit], known: set[str]) -> list[Commit]:
    """The unmeasured commits that join it to stored ones. None, if they lead to no stored one."""
    between: dict[str, Commit] = {}
    names, joined = list(commit.parents), False
    while names:
        name = names.pop()
        joined |= name in known
        if name in listed and name not in known and name not in between:
            between[name] = listed[name]
            names += listed[name].parents
    return list(between.values()) if joined else []
