"""Which runs are compared with which."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from django.db.models import F, QuerySet, Window
from django.db.models.functions import RowNumber

from perfdb.measure.comparison import Relation
from perfdb.measure.display import short_commit
from perfdb.measure.errors import InvalidInput
from perfdb.projects.models import Project
from perfdb.results.ancestors import usable_runs
from perfdb.results.branch_lineage import Lineages
from perfdb.results.commit_order import earlier_than
from perfdb.results.gate.find_base import FoundBase, failed_since, find_base, revisions_named
from perfdb.results.models import NEWEST_FIRST, Run

MAX_POOLED = 50


@dataclass
class SuiteRuns:
    """Runs of one suite, newest first. Either side may be empty."""

    before: list[Run]
    after: list[Run]
    failed_bases: list[Run] = field(default_factory=list)
    """Runs that are nearer than `before`, and have no results."""


@dataclass
class Sides:
    lineages: Lineages
    pairs: list[SuiteRuns]
    relation: Relation
    description: str
    """The base in words or, when there is none, why not."""
    empty_run: bool = False
    notes: list[str] = field(default_factory=list)


def sides_of_run(run: Run) -> Sides:
    """A candidate against its base, or a run of a history against what came before it."""
    lineages = Lineages(run.project, [run.track.suite])
    # Runs of a build with no place in git, such as a release, may lie months apart.
    pooled = run.revision is not None and (not run.track.has_history or run.revision.anchored)
    after = siblings(run) if pooled else [run]
    found = _previous(lineages, after[-1]) if run.track.has_history else find_base(lineages, run)
    base = found.run
    if base and run.base:
        lineages.learn_from(run, base)
    before = siblings(base) if base and base.revision_id != run.revision_id else []
    pair = SuiteRuns(before or ([base] if base else []), after)
    if not run.track.has_history and any(each.failure_count for each in after):
        pair.failed_bases = failed_since(lineages, run, found)
    notes = [found.note] if found.note else []
    return Sides(lineages, [pair], found.relation, found.description, not run.result_count, notes)


def chosen_sides(project: Project, before: str, after: str, suite: str, environment: str) -> Sides:
    """Each side is `run:ID`, `environment:NAME` (its newest runs) or a commit id."""
    runs = usable_runs().filter(project=project)
    if suite:
        runs = runs.filter(track__suite=suite)
    named = [side.partition(":")[2] for side in (before, after) if side.startswith("environment:")]
    # A commit is taken in the environment that the other side names, unless it is given its own.
    environment = environment or next(iter(named), "")
    old = _resolve(project, runs, before, environment, "before")
    new = _resolve(project, runs, after, environment, "after")
    lineages = Lineages(project, {run.track.suite for run in old + new})
    if before.startswith("run:") and after.startswith("run:"):
        return Sides(lineages, [SuiteRuns(old, new)], "chosen", f"run {old[0].pk}")
    pairs: dict[tuple[str, str], SuiteRuns] = defaultdict(lambda: SuiteRuns([], []))
    for side, chosen in (("before", old), ("after", new)):
        for run in chosen:
            pair = pairs[run.track.suite, "" if named else run.track.environment]
            found: list[Run] = getattr(pair, side)
            if not found or (found[0].track_id == run.track_id and len(found) < MAX_POOLED):
                found.append(run)
    # One run is one suite, so the other side's other suites are beside the point.
    kept = [
        pair
        for pair in pairs.values()
        if (pair.before or not before.startswith("run:"))
        and (pair.after or not after.startswith("run:"))
    ]
    description = short_commit(before).replace(":", " ", 1)
    return Sides(lineages, kept, "chosen", description, notes=_environment_notes(pairs.values()))


def _environment_notes(pairs: Collection[SuiteRuns]) -> list[str]:
    """Why there is nothing to compare, if the sides measured a suite in different environments."""
    if any(pair.before and pair.after for pair in pairs):
        return []
    olds = {pair.before[0].track.suite: pair.before[0] for pair in pairs if pair.before}
    for new in (pair.after[0] for pair in pairs if pair.after):
        if old := olds.get(new.track.suite):
            return [
                f"One side ran in environment {old.track.environment!r} and the other in "
                f"{new.track.environment!r}. To compare across them, name both runs: "
                f"run:{old.pk} and run:{new.pk}."
            ]
    return []


def pooled_with(run: Run) -> QuerySet[Run]:
    """The runs of the same revision and suite, whose evidence is pooled."""
    if run.revision_id is None:
        return usable_runs().filter(pk=run.pk)
    runs = usable_runs().filter(track=run.track_id, revision=run.revision_id)
    # CI measures a pull request merged into its base, so another base is other code.
    return runs.filter(base=run.base) if run.base else runs


def siblings(run: Run) -> list[Run]:
    return (list(pooled_with(run)[:MAX_POOLED]) if run.revision_id else []) or [run]


def _previous(lineages: Lineages, run: Run) -> FoundBase:
    (lineage,) = lineages.of_runs([run])
    for track, last, exclusion in lineage:
        if last and track != run.track_id:
            return FoundBase(last, "previous", f"the previous run, on {last.track.branch}")
        runs = usable_runs().filter(track=track, exclusion=exclusion)
        if base := runs.filter(earlier_than((last or run).order)).first():
            return FoundBase(base, "previous", "the previous run")
    return FoundBase(None, "previous", "no run comes before this one")


def _resolve(
    project: Project, runs: QuerySet[Run], side: str, environment: str, field: str
) -> list[Run]:
    kind, _, name = side.partition(":")
    where = ""
    if kind == "run":
        pk = int(name) if name.isdecimal() and len(name) < 18 else 0
        found = list(project.runs.select_related("track").filter(pk=pk))
    elif kind == "environment":
        rank = Window(RowNumber(), partition_by=F("track"), order_by=NEWEST_FIRST)
        runs = runs.filter(track__environment=name, track__branch=project.main_branch)
        found = list(runs.filter(exclusion=None).annotate(rank=rank).filter(rank=1))
    else:
        revisions = list(revisions_named(project, side)[:2])
        if len(revisions) > 1:
            raise InvalidInput(f"{side!r} is the start of several commit ids", field)
        if environment:
            runs = runs.filter(track__environment=environment)
            where = f" in environment {environment[:80]!r}"
        # A commit that was a candidate before it was merged is judged by its tracked runs.
        found = sorted(
            runs.filter(revision__in=revisions),
            key=lambda run: (not run.track.has_history, run.track.branch != project.main_branch),
        )
    if not found:
        raise InvalidInput(f"no run matches {side[:80]!r}{where}", field)
    return found
