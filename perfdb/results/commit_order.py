"""Puts revisions in order, by git's corrected commit date: `max(own time, parent's key + 1)`.

That key follows ancestry where clocks were skewed or commits rebased, and needs no commit depth,
which a shallow clone does not know. A revision with no time of its own takes its first measurement,
or a time just before its child if that is in a history already, so that the child need not move.
"""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from graphlib import CycleError, TopologicalSorter
from operator import attrgetter
from typing import Literal

from django.db import connection
from django.db.models import F, OuterRef, Q, Subquery
from django.utils import timezone

from perfdb.measure.document import Commit
from perfdb.measure.errors import InvalidInput
from perfdb.measure.times import to_utc
from perfdb.projects.models import Project
from perfdb.results.bulk import among, save_all
from perfdb.results.models import Ancestry, Revision, Run
from perfdb.results.reanalysis import reanalyze

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
AUTHOR_CHARS = 200
MESSAGE_CHARS = 500
# In microseconds, between an undated revision and its child. It leaves room for late arrivals.
PARENT_GAP = 1_000

_facts = attrgetter(
    "position",
    "anchored",
    "parents",
    "time",
    "author",
    "author_email",
    "message",
    "first_measured_at",
)


def microseconds(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1)


def clamp(moment: datetime, now: datetime) -> datetime:
    """A date in the future would keep its point at the end of the history until it came true."""
    return min(max(moment if moment.tzinfo else to_utc(moment), EPOCH), now).astimezone(UTC)


def run_position(revision: Revision | None, started_at: datetime) -> int:
    return revision.position if revision and revision.anchored else microseconds(started_at)


def earlier_than(order: tuple[int, datetime, int]) -> Q:
    """The runs that come before this place in a history."""
    position, started_at, pk = order
    earlier_tie = Q(started_at__lt=started_at) | Q(started_at=started_at, pk__lt=pk)
    return Q(position__lte=position) & (Q(position__lt=position) | earlier_tie)


def place(
    project: Project, measured_commits: Sequence[tuple[Commit, datetime]]
) -> dict[str, Revision]:
    """Store these commits, each with a time at which it was measured. Hold the project's lock."""
    names = {name for commit, _ in measured_commits for name in (commit.id, *commit.parents)}
    revisions = _load(project, names)
    stored = {name: _facts(revision) for name, revision in revisions.items()}
    edges = []
    now = timezone.now()
    for commit, measured_at in measured_commits:
        if commit.id not in revisions:
            revisions[commit.id] = Revision(
                project=project, commit=commit.id, first_measured_at=measured_at, anchored=False
            )
        edges += _fill_in(revisions[commit.id], commit, measured_at, now)
    changed = {name for name, revision in revisions.items() if _facts(revision) != stored.get(name)}
    if not changed:
        return revisions
    Ancestry.objects.bulk_create(edges)

    links = Ancestry.objects.filter(among("parent", changed), project=project)
    children = [(link.parent, link.child) for link in links]
    for name in [parent for parent, _ in children] + [edge.parent for edge in edges]:
        if name in revisions:
            revisions[name].anchored = True
    nearest = {child for _, child in children} - changed
    fixed = _in_a_history(project, nearest) if _any_undated(revisions, children) else set()
    before = _reposition(project, revisions, changed | nearest, fixed)
    # The rest of the descendants can only move if a direct child has.
    if any(revisions[name].position != before[name][0] for name in nearest):
        descendants = relatives(project, changed, "child")
        before = _reposition(project, revisions, changed | descendants, fixed) | before

    stored = before | stored
    kept = [r for name, r in revisions.items() if r.pk and _facts(r) != stored.get(name, _facts(r))]
    Revision.objects.bulk_create([revision for revision in revisions.values() if not revision.pk])
    save_all(kept)
    _move_runs([revision.pk for revision in kept if revision.anchored])
    return revisions


def relatives(
    project: Project, commits: Iterable[str], side: Literal["child", "parent"], limit: int = 2**62
) -> set[str]:
    """The known descendants of these commits or, by `parent`, their ancestors, nearest first as
    far as the limit, which ends the recursion in both databases."""
    other = "parent" if side == "child" else "child"
    nearest = Ancestry.objects.filter(among(other, commits), project=project).values(side)
    start, parameters = nearest.query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(
            f"WITH RECURSIVE line(name) AS ({start} UNION SELECT link.{side} "
            f"FROM line JOIN {Ancestry._meta.db_table} link "
            f"ON link.project_id = %s AND link.{other} = line.name) SELECT name FROM line LIMIT %s",
            [*parameters, project.pk, limit],
        )
        return {name for (name,) in cursor.fetchall()}


def _any_undated(revisions: dict[str, Revision], links: list[tuple[str, str]]) -> bool:
    return any(not revisions[parent].time for parent, _ in links)


def _in_a_history(project: Project, commits: set[str]) -> set[str]:
    runs = project.runs.filter(among("revision__commit", commits), revision__project=project)
    return set(runs.exclude(track__branch="").values_list("commit", flat=True))


def _load(project: Project, commits: set[str]) -> dict[str, Revision]:
    if not commits:
        return {}
    return {found.commit: found for found in project.revisions.filter(among("commit", commits))}


def _fill_in(
    revision: Revision, commit: Commit, measured_at: datetime, now: datetime
) -> list[Ancestry]:
    """Fill in what was unknown. What is known stays: a commit's facts never change."""
    edges = []
    if commit.parents and not revision.parents:
        revision.parents = list(dict.fromkeys(commit.parents))
        edges = [
            Ancestry(project_id=revision.project_id, parent=parent, child=commit.id)
            for parent in revision.parents
        ]
    if commit.time and not revision.time:
        revision.time = clamp(commit.time, now)
    revision.author = revision.author or (commit.author or "")[:AUTHOR_CHARS]
    revision.author_email = revision.author_email or (commit.author_email or "")[:AUTHOR_CHARS]
    subject = (commit.message or "").strip().partition("\n")[0]
    revision.message = revision.message or subject[:MESSAGE_CHARS]
    revision.first_measured_at = min(revision.first_measured_at, measured_at)
    revision.anchored = bool(revision.anchored or revision.time or revision.parents)
    return edges


def _reposition(
    project: Project, revisions: dict[str, Revision], names: set[str], fixed: set[str]
) -> dict[str, tuple[object, ...]]:
    """Recompute these revisions' keys, and return their facts as they were. New undated
    ancestors of the `fixed` ones go before them."""
    revisions |= _load(project, names - revisions.keys())
    parents = {name: revisions[name].parents for name in names}
    revisions |= _load(project, set().union(*parents.values()) - revisions.keys())
    before = {name: _facts(revisions[name]) for name in names}
    try:
        ordered = list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        reason = f"{error.args[1][0]} would be its own ancestor"
        raise InvalidInput(reason, "commit.parents") from None
    members = [revisions[name] for name in ordered if name in names]
    own = _own_keys(members, fixed)
    for revision in members:
        after = [revisions[name].position + 1 for name in revision.parents if name in revisions]
        revision.position = max([own[revision.commit], *after])
    return before


def _own_keys(oldest_first: list[Revision], fixed: set[str]) -> dict[str, int]:
    """What each one's key would be if it had no parent."""
    keys: dict[str, int] = {}
    limits: dict[str, int] = {}
    for revision in reversed(oldest_first):
        name, key = revision.commit, microseconds(revision.time or revision.first_measured_at)
        if not revision.time:
            key = min(key, revision.position if revision.pk else limits.get(name, key))
        keys[name] = key
        if name in fixed or (name in limits and not revision.pk):
            limit = (revision.position if revision.pk else key) - PARENT_GAP
            limits |= {each: min(limits.get(each, limit), limit) for each in revision.parents}
    return keys


def _move_runs(revision_ids: list[int]) -> None:
    if not revision_ids:
        return
    runs = Run.objects.filter(among("revision", revision_ids))
    moved = runs.exclude(position=F("revision__position"))
    reanalyze(moved.values_list("track", flat=True).distinct())
    position = Revision.objects.filter(pk=OuterRef("revision")).values("position")
    moved.update(position=Subquery(position))
