"""Takes the runs of commits that a force-push removed out of their branch's history, and puts
them back if the branch returns to them.

A run is removed only on proof: its commit came after an ancestor of the branch's newest one, and
every commit from that ancestor to the newest is known, so that none of them can hold it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from django.db.models import OuterRef, Subquery

from perfdb.measure.display import short_commit
from perfdb.projects.locks import locked
from perfdb.projects.models import Project
from perfdb.results.ancestors import USABLE
from perfdb.results.bulk import among, fetch_rows
from perfdb.results.commit_order import relatives
from perfdb.results.exclusions import reanalyze_with_descendants, restore_runs
from perfdb.results.models import (
    HISTORY_ORDER,
    NEWEST_FIRST,
    Ancestry,
    Exclusion,
    Revision,
    Run,
    Track,
)

# How many of the newest commit's ancestors are looked at. A deeper rewrite is not noticed.
MAX_ANCESTORS = 1_000
# Removed commits whose parents were never measured take a scan of runs, so only near the head.
MAX_UNLINKED_DEPTH = 50

Commits = dict[str, tuple[list[str], int]]
"""Parents and position, by commit id."""


@dataclass
class Rewrite:
    head: str = ""
    dropped: dict[str, list[int]] = field(default_factory=dict)
    """Run ids, by the commit at which the branch left their line."""
    late: dict[int, list[int]] = field(default_factory=dict)
    """Further runs of commits that were removed already, by the id of their exclusion."""
    returned: list[int] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.dropped or self.late or self.returned)


def follow_rewrites(track: Track, new_run_ids: Collection[int]) -> bool:
    """Bring all tracks of this one's branch up to date. Returns whether any run moved."""
    if not track.has_history or (not track.stale and _only_adds_children(track, new_run_ids)):
        return False
    if not track.stale and _only_adds_a_first_run(track, new_run_ids):
        return False
    if not _find_rewrite(track.project, track.branch):
        return False
    with locked(track.project_id) as project:
        rewrite = _find_rewrite(project, track.branch)
        _apply(project, track.branch, rewrite)
    return bool(rewrite)


def _only_adds_children(track: Track, new_run_ids: Collection[int]) -> bool:
    """The usual case: the new runs are the track's last, each a child of the one before it."""
    runs = Run.objects.filter(track=track).order_by(*NEWEST_FIRST)[: len(new_run_ids) + 1]
    rows = list(runs.values_list("id", "commit", "revision__parents", "exclusion"))
    if {row[0] for row in rows[:-1]} != set(new_run_ids) or any(row[3] for row in rows):
        return False
    steps = [
        (parents or [], previous)
        for (_, commit, parents, _), (_, previous, _, _) in pairwise(rows)
        if commit != previous
    ]
    if any(parents and previous not in parents for parents, previous in steps):
        return False
    # A merge can bring removed commits back.
    merges = any(len(parents) > 1 for parents, _ in steps)
    rewrites = Exclusion.objects.filter(project=track.project_id, rewritten=True)
    return not (merges and rewrites.exists())


def _only_adds_a_first_run(track: Track, new_run_ids: Collection[int]) -> bool:
    """As when a history is uploaded newest first: the one new run is the parent of the track's
    first, far from the head, and leads to no other commit that is known."""
    runs = Run.objects.filter(track=track).order_by(*HISTORY_ORDER)[: MAX_UNLINKED_DEPTH + 2]
    rows = list(runs.values_list("id", "commit", "revision__parents"))
    if len(rows) < MAX_UNLINKED_DEPTH + 2 or [rows[0][0]] != list(new_run_ids):
        return False
    (_, commit, parents), (_, child, _) = rows[:2]
    links = Ancestry.objects.filter(among("parent", [commit, *(parents or [])]))
    children = set(links.filter(project=track.project_id).values_list("child", flat=True))
    known = Revision.objects.filter(among("commit", parents or []), project=track.project_id)
    return children - {commit} == {child} and not known.exists()


def _find_rewrite(project: Project, branch: str) -> Rewrite:
    tracks = project.tracks.filter(branch=branch)
    newest = Run.objects.filter(USABLE, track=OuterRef("pk")).order_by(*NEWEST_FIRST)
    lasts = Run.objects.filter(pk__in=tracks.values(last=Subquery(newest.values("id")[:1])))
    head = max(lasts, key=lambda run: run.order, default=None)
    # An imported file may mix the commits of several branches.
    if head is None or not head.commit or head.imported:
        return Rewrite()
    ancestors = {head.commit} | relatives(project, [head.commit], "parent", MAX_ANCESTORS - 1)
    commits = _load_commits(project, ancestors)
    line = list(_first_parents(head.commit, commits))
    links = Ancestry.objects.filter(among("parent", line[1:]), project=project)
    forks = {link.child for link in links} - ancestors
    off_line = (forks | relatives(project, forks, "child")) - ancestors if forks else set()
    track_ids = set(tracks.values_list("id", flat=True))
    unlinked = _find_unlinked(track_ids, line, commits, ancestors | off_line)
    off_line.update(*unlinked.values())

    rewrites = project.exclusions.filter(rewritten=True)
    removed = Run.objects.filter(exclusion__in=rewrites, track__in=tracks)
    exclusions = dict(removed.values_list("commit", "exclusion"))
    revisions = project.revisions.filter(among("commit", off_line | exclusions.keys()))
    usable = Run.objects.filter(USABLE, revision__in=revisions)
    runs = [run for run in usable if run.track_id in track_ids]
    rewrite, suspects = Rewrite(head.commit), []
    for run in runs:
        if run.commit in ancestors:
            rewrite.returned += [run.pk] if run.exclusion_id else []
        elif run.commit not in exclusions:
            suspects.append(run)
        elif not run.exclusion_id:
            rewrite.late.setdefault(exclusions[run.commit], []).append(run.pk)
    if not suspects:
        return rewrite

    commits |= _load_commits(project, off_line)
    for fork, side in _side_lines(line, off_line, unlinked, commits):
        lost = [run for run in suspects if run.commit in side]
        if not lost or not _is_known_down_to(fork, head.commit, side, commits):
            continue
        # The head was measured before them, so it is a late upload from before a force-push.
        if head.started_at < min(run.started_at for run in runs if run.commit in side):
            return Rewrite(late=rewrite.late)
        rewrite.dropped[fork] = [run.pk for run in lost]
    return rewrite


def _load_commits(project: Project, names: set[str]) -> Commits:
    revisions = Revision.objects.filter(among("commit", names), project=project)
    rows = fetch_rows(revisions.values_list("commit", "parents", "position"))
    return {commit: (parents, position) for commit, parents, position in rows}


def _first_parents(commit: str, commits: Commits) -> Iterator[str]:
    yield commit
    while commit in commits and (parents := commits[commit][0]):
        commit = parents[0]
        yield commit


def _find_unlinked(
    track_ids: set[int], line: list[str], commits: Commits, linked: set[str]
) -> dict[str, set[str]]:
    """For commits of the line, those that were both made and measured between it and its child,
    but that unmeasured parents cut off from it."""
    near = [commit for commit in line[:MAX_UNLINKED_DEPTH] if commit in commits]
    runs = Run.objects.filter(
        among("track", track_ids),
        position__range=(commits[near[-1]][1], commits[near[0]][1]),
        revision__time__isnull=False,
    )
    included = runs.filter(exclusion=None).select_related("revision")
    unlinked_runs = included.exclude(among("commit", linked))
    found: dict[str, set[str]] = defaultdict(set)
    if not unlinked_runs:
        return found
    revisions = Revision.objects.filter(among("commit", near), project=unlinked_runs[0].project_id)
    measured = dict(revisions.values_list("commit", "first_measured_at"))
    tracks_at = set(runs.filter(among("commit", near)).values_list("commit", "track"))
    for run in unlinked_runs:
        for child, fork in pairwise(near):
            if (
                run.revision
                and run.revision.parents
                and commits[fork][1] < run.position < commits[child][1]
                and measured[fork] <= run.revision.first_measured_at < measured[child]
                # Another suite may measure another repository.
                and (fork, run.track_id) in tracks_at
            ):
                found[fork].add(run.commit)
    return found


def _side_lines(
    line: list[str], off_line: set[str], unlinked: dict[str, set[str]], commits: Commits
) -> Iterator[tuple[str, set[str]]]:
    """For each commit of the line, those that grew out of it and are off the branch."""
    children = defaultdict(list)
    for commit in off_line:
        for parent in commits[commit][0]:
            children[parent].append(commit)
    seen: set[str] = set()
    for fork in line[1:]:
        side, waiting = set(), [*children[fork], *unlinked.get(fork, ())]
        while waiting:
            if (commit := waiting.pop()) not in seen:
                seen.add(commit)
                side.add(commit)
                waiting += children[commit]
        if side:
            yield fork, side


def _is_known_down_to(fork: str, head: str, side: set[str], commits: Commits) -> bool:
    """Whether every way down from the head ends at the fork, or at a commit too old to hold any
    of the side line. An unknown commit on the way could have merged it."""
    oldest = min(commits[commit][1] for commit in side)
    waiting, seen = [head], {fork}
    while waiting:
        if (commit := waiting.pop()) in seen:
            continue
        seen.add(commit)
        if commit not in commits or commit in side:
            return False
        parents, position = commits[commit]
        if position >= oldest:
            if not parents:
                return False
            waiting += parents
    return True


def _apply(project: Project, branch: str, rewrite: Rewrite) -> None:
    groups = [(project.exclusions.get(pk=pk), ids) for pk, ids in rewrite.late.items()]
    for fork, ids in rewrite.dropped.items():
        reason = (
            f"{branch} no longer holds these commits: it was rewritten after {short_commit(fork)}, "
            f"and went on with {short_commit(rewrite.head)}"
        )
        exclusion = Exclusion(project=project, rewritten=True, actor="perfdb", reason=reason[:500])
        groups.append((exclusion, ids))
    for exclusion, ids in groups:
        exclusion.run_ids = sorted({*exclusion.run_ids, *ids})
        exclusion.save()
        runs = Run.objects.filter(among("id", ids))
        reanalyze_with_descendants(runs)
        runs.update(exclusion=exclusion)
    if rewrite.returned:
        restore_runs(project, rewrite.returned)
