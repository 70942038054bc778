"""Finds the nearest measured ancestors of commits, in the same few queries for many searches."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db import connection
from django.db.models import F, Q, QuerySet

from perfdb.projects.models import Project
from perfdb.results.bulk import among, one_of
from perfdb.results.models import NEWEST_FIRST, Ancestry, Exclusion, Revision, Run, Track
from perfdb.results.run_windows import ORDER, RUNS, union_batches

# A walk stops at each measured commit, so only a long unmeasured stretch reaches this limit.
MAX_COMMITS = 2_000
# Past this many commits of a walk, a branch's own order is used to go further back.
MAX_FOLLOWED = 1_900
# A force-push takes a run out of its branch's history, but it still measured its commit.
USABLE = Q(exclusion=None) | Q(exclusion__rewritten=True)


@dataclass(frozen=True)
class Search:
    commits: Collection[str]
    """Where to start. Each counts as its own ancestor."""
    tracks: Sequence[Track]
    """Whose runs count. The candidates' track may be among them."""
    before: Run | None = None
    """Only runs that come before this one count."""


@dataclass
class Ancestors:
    tracked: Run | None = None
    """The newest run of the nearest commit that a tracked branch measured."""
    candidates: list[Run] = field(default_factory=list)
    """The candidates' runs of the commits on the way there, newest first."""


def usable_runs() -> QuerySet[Run]:
    return Run.objects.filter(USABLE).select_related("track").order_by(*NEWEST_FIRST)


def runs_at(revisions: QuerySet[Revision], track_ids: Collection[int]) -> QuerySet[Run]:
    """The usable runs of these revisions and tracks that have results, newest first."""
    # `+ 0` keeps the planner on the index of revisions, and off that of a track's history.
    runs = usable_runs().alias(on_track=F("track_id") + 0)
    return runs.filter(revision__in=revisions, on_track__in=track_ids, result_count__gt=0)


def nearest_of(project: Project, runs: Sequence[Run]) -> Run | None:
    """The run of the newest commit. Where branches share it, the default branch knows it best."""
    return max(
        runs,
        key=lambda run: (
            run.position,
            run.exclusion_id is None,
            run.track.branch == project.main_branch,
            run.order,
        ),
        default=None,
    )


def find_ancestors(project: Project, searches: Sequence[Search]) -> list[Ancestors]:
    if not searches:
        return []
    lines = [line for part in union_batches(searches) for line in _walk(project, part)]
    revisions = project.revisions.filter(among("commit", set().union(*lines)))
    tracks = {track.pk for search in searches for track in search.tracks}
    by_commit = defaultdict(list)
    for run in runs_at(revisions, tracks):
        by_commit[run.commit].append(run)

    found, gaps = [], []
    for search, line in zip(searches, lines, strict=True):
        runs = [run for commit in line for run in by_commit[commit] if _is_eligible(search, run)]
        tracked = [run for run in runs if run.track.has_history]
        measured = {run.commit for run in tracked}
        candidates = [run for run in runs if run.commit not in measured]
        candidates.sort(key=lambda run: run.order, reverse=True)
        found.append(Ancestors(nearest_of(project, tracked), candidates))
        gaps.append(set(line) - measured)
    bridged = _bridge_gaps(project, searches, [set(line[:MAX_FOLLOWED]) for line in lines], gaps)
    for each, runs in zip(found, bridged, strict=True):
        each.tracked = nearest_of(project, [*runs, *filter(None, [each.tracked])])
    return found


def _is_eligible(search: Search, run: Run) -> bool:
    early = search.before is None or run.order < search.before.order
    return early and any(track.pk == run.track_id for track in search.tracks)


def _walk(project: Project, searches: Sequence[Search]) -> list[list[str]]:
    """Each search's commits and their ancestors, as far as those that a tracked branch measured."""
    if connection.vendor == "postgresql":
        start, as_parameter = "SELECT unnest(%s::text[])", list
    else:
        start, as_parameter = "SELECT value FROM json_each(%s)", json.dumps  # type: ignore[assignment]
    parts = []
    parameters: list[Any] = []
    for index, search in enumerate(searches):
        tracked = [track.pk for track in search.tracks if track.has_history] or [0]
        on_track, track_ids = one_of("run.track_id + 0", tracked)
        early = ""
        if search.before:
            early = (
                "AND (run.position, run.started_at, run.id) < "
                f"(SELECT {ORDER} FROM {RUNS} WHERE id = {search.before.pk:d})"
            )
        # The limit ends the recursion too, as both databases make its rows only on demand.
        parts.append(
            f"SELECT * FROM (WITH RECURSIVE line(name) AS ({start} UNION "
            f"SELECT CAST(link.parent AS text) FROM line JOIN {Ancestry._meta.db_table} link "
            "ON link.project_id = %s AND link.child = line.name WHERE ("
            f"SELECT run.id FROM {RUNS} run WHERE run.revision_id = ("
            f"SELECT id FROM {Revision._meta.db_table} "
            'WHERE project_id = %s AND "commit" = line.name) '
            f"AND {on_track} AND run.result_count > 0 {early} AND (run.exclusion_id IS NULL OR "
            f"(SELECT rewritten FROM {Exclusion._meta.db_table} WHERE id = run.exclusion_id)) "
            "LIMIT 1) IS NULL) "
            f"SELECT {index} AS part, name FROM line LIMIT {MAX_COMMITS}) AS part_{index}"
        )
        parameters += [as_parameter(list(search.commits)), project.pk, project.pk, track_ids]
    lines: list[list[str]] = [[] for _ in searches]
    for index, name in _fetch_uncompiled(" UNION ALL ".join(parts), parameters):
        lines[index].append(name)
    return lines


def _fetch_uncompiled(statement: str, parameters: list[Any]) -> list[Any]:
    """PostgreSQL overrates a recursion's cost, and would spend 300 ms compiling a walk of 3 ms."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(f"SET LOCAL jit = off; {statement}", parameters)
            cursor.nextset()
        else:
            cursor.execute(statement, parameters)
        return list(cursor.fetchall())


def _bridge_gaps(
    project: Project, searches: Sequence[Search], lines: list[set[str]], gaps: list[set[str]]
) -> list[list[Run]]:
    """Where unmeasured commits break the chain of parents, a branch's own order bridges it:
    whatever comes before a child of one of these commits is no newer than that commit."""
    children = Ancestry.objects.filter(among("parent", set().union(*gaps)), project=project)
    children = children.exclude(among("child", set.intersection(*lines)))
    beyond = Run.objects.filter(
        revision__in=project.revisions.filter(commit__in=children.values("child"))
    ).exclude(track__branch="")
    rows = list(beyond.values_list("commit", "revision__parents", "track__branch", "position"))
    ends: list[dict[int, int]] = []
    for search, line, gap in zip(searches, lines, gaps, strict=True):
        first: dict[str, int] = {}
        for commit, parents, branch, position in rows:
            # What comes before a merge need not come before the commit that it merged in.
            if commit not in line and parents[0] in gap:
                first[branch] = min(position, first.get(branch, position))
        ends.append({t.pk: first[t.branch] for t in search.tracks if t.branch in first})
    places = list({place for each in ends for place in each.items()})
    latest: dict[int, Run] = {}
    for batch in union_batches(places):
        first_part, *others = (_last_before(*place) for place in batch)
        wanted = first_part.union(*others, all=True) if others else first_part
        latest |= {run.pk: run for run in usable_runs().filter(pk__in=wanted)}
    return [
        [
            run
            for run in latest.values()
            if _is_eligible(search, run) and run.position < end.get(run.track_id, 0)
        ]
        for search, end in zip(searches, ends, strict=True)
    ]


def _last_before(track: int, position: int) -> QuerySet[Run, Any]:
    runs = Run.objects.filter(
        track=track, exclusion=None, position__lt=position, result_count__gt=0
    )
    # Wrapped, as SQLite allows no limit in a part of a union.
    return Run.objects.filter(pk__in=runs.order_by(*NEWEST_FIRST).values("id")[:1]).values("id")
