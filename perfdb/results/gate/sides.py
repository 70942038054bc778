"""Which runs are compared with which."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import F, Min, QuerySet, Window
from django.db.models.functions import RowNumber

from perfdb.measure.display import short_commit
from perfdb.measure.errors import InvalidInput
from perfdb.projects.models import Project
from perfdb.results.bulk import among
from perfdb.results.gate.report import Relation
from perfdb.results.models import NEWEST_FIRST, Ancestry, Revision, Run
from perfdb.results.ordering import earlier_than, relatives

MOST_POOLED = 50
SHORTEST_PREFIX = 6


@dataclass
class Pair:
    """Runs of one suite, newest first. Either side may be empty."""

    before: list[Run]
    after: list[Run]


@dataclass
class Sides:
    pairs: list[Pair]
    relation: Relation
    description: str
    """The base in words or, when there is none, why not."""
    empty_run: bool = False


def sides_of_run(run: Run) -> Sides:
    """A candidate against its base, or a run of a history against what came before it."""
    # Runs of a build with no place in git, such as a release, may lie months apart.
    pooled = run.revision is not None and (not run.track.has_history or run.revision.anchored)
    after = _siblings(run) if pooled else [run]
    base: Run | None
    relation: Relation
    if run.track.has_history:
        base = _included().filter(earlier_than(after[-1].order), track=run.track).first()
        relation, words = "previous", "the previous run" if base else "no run comes before this one"
    else:
        base, relation, words = _find_base(run)
    before = _siblings(base) if base and base.revision_id != run.revision_id else []
    return Sides(
        [Pair(before or ([base] if base else []), after)], relation, words, not run.result_count
    )


def chosen_sides(project: Project, before: str, after: str, suite: str, environment: str) -> Sides:
    """Each side is `run:ID`, `environment:NAME` (its newest runs) or a commit id."""
    runs = _included().filter(project=project)
    if suite:
        runs = runs.filter(track__suite=suite)
    if environment:
        runs = runs.filter(track__environment=environment)
    old, new = _resolve(project, runs, before, "before"), _resolve(project, runs, after, "after")
    if before.startswith("run:") and after.startswith("run:"):
        return Sides([Pair(old, new)], "chosen", f"run {old[0].pk}")
    across = before.startswith("environment:") or after.startswith("environment:")
    pairs: dict[tuple[str, str], Pair] = defaultdict(lambda: Pair([], []))
    for side, chosen in (("before", old), ("after", new)):
        for run in chosen:
            pair = pairs[run.track.suite, "" if across else run.track.environment]
            found: list[Run] = getattr(pair, side)
            if not found or (found[0].track_id == run.track_id and len(found) < MOST_POOLED):
                found.append(run)
    # One run is one suite, so the other side's other suites are beside the point.
    kept = [
        pair
        for pair in pairs.values()
        if (pair.before or not before.startswith("run:"))
        and (pair.after or not after.startswith("run:"))
    ]
    return Sides(kept, "chosen", short_commit(before).replace(":", " ", 1))


def _included() -> QuerySet[Run]:
    return Run.objects.filter(exclusion=None).select_related("track").order_by(*NEWEST_FIRST)


def _siblings(run: Run) -> list[Run]:
    """The runs of the same revision and suite, whose evidence is pooled."""
    if run.revision_id is None:
        return [run]
    runs = _included().filter(track=run.track_id, revision=run.revision_id)
    if run.base:
        # CI measures a pull request merged into its base, so another base is other code.
        runs = runs.filter(base=run.base)
    return list(runs[:MOST_POOLED]) or [run]


def _find_base(run: Run) -> tuple[Run | None, Relation, str]:
    project, track = run.project, run.track
    history = _included().filter(
        track__in=project.tracks.filter(suite=track.suite, environment=track.environment).exclude(
            branch=""
        ),
        result_count__gt=0,
    )
    if run.base and (
        base := history.filter(revision__in=revisions_named(project, run.base)).first()
    ):
        return base, "merge_base", f"the merge base {short_commit(base.commit)}"
    start = [run.base, *run.detail.base_ancestors] if run.base else [run.commit]
    line = {*start, *relatives(project, start, "parent")} - {run.commit, ""}
    base = history.filter(revision__in=project.revisions.filter(among("commit", line))).first()
    nearer = _nearest_by_order(project, history, line)
    if base := max(filter(None, [base, nearer]), key=lambda found: found.order, default=None):
        of = f" of the merge base {short_commit(run.base)}" if run.base else ""
        return base, "ancestor", f"{short_commit(base.commit)}, the nearest measured ancestor{of}"
    where = f"suite {track.suite!r} in environment {track.environment!r}"
    if run.base:
        reason = f"neither {short_commit(run.base)} nor a known ancestor has a run of {where}"
        return None, "merge_base", reason
    if base := history.filter(track__branch=project.main_branch).first():
        return base, "latest", f"the latest run on {project.main_branch}, as no base was given"
    return None, "latest", f"{project.main_branch} has no run of {where}"


def _nearest_by_order(project: Project, history: QuerySet[Run], line: set[str]) -> Run | None:
    """Where unmeasured commits break the chain of parents, the branch's own order bridges it:
    whatever comes before a child of one of these commits is no newer than that commit."""
    children = Ancestry.objects.filter(among("parent", line), project=project).values("child")
    beyond = Run.objects.filter(
        revision__in=project.revisions.filter(commit__in=children).exclude(among("commit", line)),
        track__branch=project.main_branch,
    )
    first = beyond.aggregate(position=Min("position"))["position"]
    if first is None:
        return None
    return history.filter(track__branch=project.main_branch, position__lt=first).first()


def revisions_named(project: Project, commit: str) -> QuerySet[Revision]:
    """The revision with this id or else, as in git, those whose id begins with it."""
    exact = project.revisions.filter(commit=commit)
    if len(commit) < SHORTEST_PREFIX or exact.exists():
        return exact
    return project.revisions.filter(commit__startswith=commit.lower())


def _resolve(project: Project, runs: QuerySet[Run], side: str, field: str) -> list[Run]:
    kind, _, name = side.partition(":")
    if kind == "run":
        pk = int(name) if name.isdecimal() and len(name) < 18 else 0
        runs = project.runs.select_related("track").filter(pk=pk)
    elif kind == "environment":
        rank = Window(RowNumber(), partition_by=F("track"), order_by=NEWEST_FIRST)
        runs = runs.filter(track__environment=name, track__branch=project.main_branch)
        runs = runs.annotate(rank=rank).filter(rank=1)
    else:
        revisions = list(revisions_named(project, side)[:2])
        if len(revisions) > 1:
            raise InvalidInput(f"{side!r} is the start of several commit ids", field)
        # A commit that was a candidate before it was merged is judged by its tracked runs.
        runs = runs.filter(revision__in=revisions).order_by("-track__branch", *NEWEST_FIRST)
    if found := list(runs):
        return found
    raise InvalidInput(f"no run matches {side[:80]!r}", field)
