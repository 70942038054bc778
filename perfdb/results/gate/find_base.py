"""Finds the run that a candidate is compared with."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import QuerySet

from perfdb.measure.comparison import Relation
from perfdb.measure.display import short_commit
from perfdb.projects.models import Project
from perfdb.results.ancestors import Search, find_ancestors, nearest_of, runs_at, usable_runs
from perfdb.results.branch_lineage import Lineages
from perfdb.results.bulk import among
from perfdb.results.commit_order import earlier_than
from perfdb.results.gate.pull_requests import built_on, is_other_work, is_queued, pull_request_of
from perfdb.results.models import Revision, Run, RunDetail, Track

MIN_PREFIX = 6
# How many stacked pull requests are followed down by their bases, where parents are unknown.
MAX_STACK_DEPTH = 8
MAX_SUGGESTED_ENVIRONMENTS = 5


class FoundBase(NamedTuple):
    run: Run | None
    relation: Relation
    description: str
    """The base in words or, when there is none, why not."""
    note: str = ""


def revisions_named(project: Project, commit: str) -> QuerySet[Revision]:
    """The revision with this id or else, as in git, those whose id begins with it."""
    exact = project.revisions.filter(commit=commit)
    if len(commit) < MIN_PREFIX or exact.exists():
        return exact
    return project.revisions.filter(commit__startswith=commit.lower())


def find_base(lineages: Lineages, run: Run) -> FoundBase:
    project, track = lineages.project, run.track
    family = lineages.family(track)
    if is_queued(run) and (entry := _entry_ahead(project, run)):
        return FoundBase(entry, "merge_base", f"{_label(entry)}, which is ahead in the merge queue")
    if base := _merge_base(project, run, family) or _queue_start(project, run, family):
        return FoundBase(base, "merge_base", f"the merge base {_label(base)}")
    if base := _nearest_ancestor(lineages, run):
        words = f"{_label(base)}, the nearest measured ancestor"
        if not run.base:
            return FoundBase(base, "ancestor", words)
        note = (
            f"The merge base {short_commit(run.base)} was not measured, so whatever changed "
            f"between {short_commit(base.commit)} and it counts as part of this change."
        )
        words += f" of the merge base {short_commit(run.base)}"
        return FoundBase(base, "ancestor", words, note)
    if not run.base and (base := _latest(project, run, family)):
        words = f"the latest run on {project.main_branch}, as no base was given"
        return FoundBase(base, "latest", words)
    if base := _same_commit(project, run, family):
        words = f"the latest run of {_label(base)} itself, as nothing before it was measured"
        return FoundBase(base, "latest", words)

    where = f"suite {track.suite!r} in environment {track.environment!r}"
    hint = _environment_hint(project, run, lineages.in_other_environments(track))
    if run.base:
        reason = f"neither {short_commit(run.base)} nor a known ancestor has a run of {where}"
        return FoundBase(None, "merge_base", reason + hint)
    return FoundBase(None, "latest", f"{project.main_branch} has no run of {where}{hint}")


def failed_since(lineages: Lineages, run: Run, found: FoundBase) -> list[Run]:
    """The runs of nearer ancestors that were passed over, as all their benchmarks failed."""
    if found.run is None:
        return []
    runs = usable_runs().filter(
        track__in=lineages.family(run.track), result_count=0, position__gt=found.run.position
    )
    if found.relation == "latest":
        return list(runs.filter(track=found.run.track_id).exclude(revision=run.revision_id or 0))
    nearer = runs.filter(among("commit", _start(run)))
    # With no base, its parent may be its own earlier push.
    return [each for each in nearer if run.base or each.track.has_history]


def tracked_ancestors(lineages: Lineages, candidates: Sequence[Run]) -> list[Run | None]:
    """For each candidate, the run of a tracked branch that it grew out of."""
    if not candidates:
        return []
    details = RunDetail.objects.filter(among("run", [run.pk for run in candidates]))
    sent = dict(details.values_list("run", "base_ancestors"))
    starts = {at: {run.base or run.commit, *sent[run.pk]} for at, run in enumerate(candidates)}
    found: list[Run | None] = [None] * len(candidates)
    for _ in range(MAX_STACK_DEPTH):
        searches = [Search(starts[at], lineages.family(candidates[at].track)) for at in starts]
        further = {}
        for place, each in zip(starts, find_ancestors(lineages.project, searches), strict=True):
            found[place] = each.tracked
            bases = {run.base for run in each.candidates if run.base} - starts[place]
            if bases and not each.tracked:
                further[place] = starts[place] | bases
        starts = further
    return found


def _runs_of(project: Project, commit: str, tracks: Sequence[Track]) -> list[Run]:
    return list(runs_at(revisions_named(project, commit), [track.pk for track in tracks]))


def _entry_ahead(project: Project, run: Run) -> Run | None:
    """A queue entry's merge base with its target leaves out the entries that it was built on."""
    for commit in built_on(run):
        for other in _runs_of(project, commit, [run.track]):
            # Once that entry is merged and measured, the merge base is as good, or the same.
            if is_queued(other) and is_other_work(run, other) and other.commit != run.base:
                return other
    return None


def _queue_start(project: Project, run: Run, tracks: Sequence[Track]) -> Run | None:
    """A queue's first entry may say nothing of its base but what its branch's name holds."""
    if run.base or not is_queued(run):
        return None
    tracked = [track for track in tracks if track.has_history]
    runs = [each for commit in built_on(run)[:1] for each in _runs_of(project, commit, tracked)]
    return nearest_of(project, runs)


def _merge_base(project: Project, run: Run, tracks: Sequence[Track]) -> Run | None:
    runs = _runs_of(project, run.base, tracks) if run.base else []
    lower = (other for other in runs if other.commit != run.commit)
    tracked = [each for each in runs if each.track.has_history]
    return nearest_of(project, tracked) or next(lower, None)


def _start(run: Run) -> set[str]:
    if run.base:
        return {run.base, *run.detail.base_ancestors}
    return set(run.revision.parents) if run.revision else set()


def _nearest_ancestor(lineages: Lineages, run: Run) -> Run | None:
    (found,) = find_ancestors(lineages.project, [Search(_start(run), lineages.family(run.track))])
    lower = [other for other in found.candidates if other.commit != run.commit]
    if not run.base:
        # The way down leads through the run's own earlier pushes, which must not excuse it.
        own = {other.commit for other in lower if not is_other_work(run, other)}
        lower = [] if is_queued(run) else [other for other in lower if other.commit not in own]
    if not lower or not found.tracked:
        return found.tracked or next(iter(lower), None)
    # A merged pull request is an ancestor too, but lacks what its target gained in the meantime.
    (origin,) = tracked_ancestors(lineages, lower[:1])
    return lower[0] if origin and origin.position >= found.tracked.position else found.tracked


def _latest(project: Project, run: Run, tracks: Sequence[Track]) -> Run | None:
    main = [track.pk for track in tracks if track.branch == project.main_branch]
    runs = usable_runs().filter(track__in=main, exclusion=None, result_count__gt=0)
    # A check of a commit that the branch has measured would otherwise be compared with itself.
    if run.revision_id and (own := runs.filter(revision=run.revision_id).last()):
        runs = runs.filter(earlier_than(own.order))
    return runs.first()


def _same_commit(project: Project, run: Run, tracks: Sequence[Track]) -> Run | None:
    """For a check of uncommitted edits, or of a build that is measured every night."""
    if not run.commit or pull_request_of(run):
        return None
    tracked = [track for track in tracks if track.has_history]
    return nearest_of(project, _runs_of(project, run.commit, tracked))


def _environment_hint(project: Project, run: Run, others: list[Track]) -> str:
    families = defaultdict(list)
    for track in others:
        if track.has_history:
            families[track.environment].append(track)
    if not families:
        return ""
    named = revisions_named(project, run.base).values_list("commit", flat=True) if run.base else ()
    start = _start(run).union(named)
    found = find_ancestors(project, [Search(start, tracks) for tracks in families.values()])
    names = sorted(
        name
        for (name, tracks), each in zip(families.items(), found, strict=True)
        if each.tracked or (not run.base and any(t.branch == project.main_branch for t in tracks))
    )[:MAX_SUGGESTED_ENVIRONMENTS]
    if not names:
        return ""
    listed = ", ".join(map(repr, names))
    which = f"environments {listed} have" if names[1:] else f"environment {listed} has"
    flags = " or ".join(f"--environment {shlex.quote(name)}" for name in names)
    return f"; {which} one, so if the hardware is alike, use {flags}"


def _label(run: Run) -> str:
    commit = short_commit(run.commit)
    if run.track.has_history:
        return commit
    if number := pull_request_of(run):
        return f"{commit} (pull request {number})"
    return f"{commit} (on {run.branch})" if run.branch else commit
