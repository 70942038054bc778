"""Which runs are compared with which."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from django.db.models import QuerySet

from perfdb.measure.comparison import Relation
from perfdb.measure.errors import InvalidInput
from perfdb.projects.models import Project
from perfdb.results.ancestors import usable_runs
from perfdb.results.branch_lineage import Lineages
from perfdb.results.commit_order import earlier_than
from perfdb.results.gate.find_base import FoundBase, failed_since, find_base
from perfdb.results.gate.side_runs import MAX_PARAMS, Side, read_side, runs_of, side_notes
from perfdb.results.models import Run
from perfdb.results.param_values import DEVICE

MAX_POOLED = 50
NO_PARAM = "none"


@dataclass
class SuiteRuns:
    """Runs of one suite, newest first. Either side may be empty."""

    before: list[Run]
    after: list[Run]
    failed_bases: list[Run] = field(default_factory=list)
    """Runs that are nearer than `before`, and have no results."""


@dataclass(frozen=True)
class Across:
    """The params in which the two series of a pair may differ."""

    keys: tuple[str, ...]
    before: dict[str, str]
    """The values that the base's series must have."""
    after: dict[str, str]
    chosen: bool
    """Someone asked for them."""


@dataclass
class Sides:
    lineages: Lineages
    pairs: list[SuiteRuns]
    relation: Relation
    description: str
    """The base in words or, when there is none, why not."""
    empty_run: bool = False
    notes: list[str] = field(default_factory=list)
    across: Across | None = None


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


def chosen_sides(
    project: Project, before: str, after: str, suite: str, environment: str, across: str = ""
) -> Sides:
    """`across` lists params that may differ within a pair, besides `device`; or it is `none`."""
    first, second = read_side(project, before, "before"), read_side(project, after, "after")
    # A side that only names params is at the other's commit or date.
    if first.place is None and second.kind != "environment":
        first = replace(first, place=second.place)
    if second.place is None and first.kind != "environment":
        second = replace(second, place=first.place)
    named = [s.place.name for s in (first, second) if s.place and s.kind == "environment"]
    # A commit is taken in the environment that the other side names, unless it is given its own.
    own = [environment or (named[0] if named and side.place else "") for side in (first, second)]
    old = runs_of(project, first, suite, own[0], "before")
    new = runs_of(project, second, suite, own[1], "after")
    lineages = Lineages(project, {run.track.suite for run in old + new})
    notes = [*side_notes(first, old), *side_notes(second, new)]
    if first.kind == second.kind == "run":
        pairs = [SuiteRuns(old, new)]
    elif first.params != second.params:
        pairs = _pairs_across(old, new)
        notes += [] if pairs else [f"No suite has both {first.label} and {second.label}."]
    else:
        pairs = _pairs(old, new, any_environment=bool(named))
        notes += _environment_notes(pairs)
        # One run is one suite, so the other side's other suites are beside the point.
        pairs = [p for p in pairs if p.before or first.kind != "run"]
        pairs = [p for p in pairs if p.after or second.kind != "run"]
        # A suite that did not run between two dates would be compared with itself.
        pairs = [p for p in pairs if p.before[:1] != p.after[:1]] or pairs
    sides = Sides(lineages, pairs, "chosen", first.label, notes=list(dict.fromkeys(notes)))
    sides.across = _across(across, first, second)
    return sides


def _across(text: str, first: Side, second: Side) -> Across:
    given = [] if text == NO_PARAM else text.replace(",", " ").split()
    if len(given) > MAX_PARAMS:
        raise InvalidInput(f"name at most {MAX_PARAMS} params", "across")
    chosen = [*given, *first.params, *second.params]
    keys = tuple(dict.fromkeys(chosen + [DEVICE] * (text != NO_PARAM)))
    return Across(keys, first.params, second.params, bool(chosen))


def _pairs(old: list[Run], new: list[Run], *, any_environment: bool) -> list[SuiteRuns]:
    pairs: dict[tuple[str, str], SuiteRuns] = defaultdict(lambda: SuiteRuns([], []))
    for side, chosen in (("before", old), ("after", new)):
        for run in chosen:
            pair = pairs[run.track.suite, "" if any_environment else run.track.environment]
            found: list[Run] = getattr(pair, side)
            if not found or (found[0].track_id == run.track_id and len(found) < MAX_POOLED):
                found.append(run)
    return list(pairs.values())


def _pairs_across(old: list[Run], new: list[Run]) -> list[SuiteRuns]:
    """A suite is compared within an environment that has both sides, else with the newest other."""
    pairs = _pairs(old, new, any_environment=False)
    bases = sorted((p.before for p in pairs if p.before), key=lambda runs: runs[0].order)
    newest = {runs[0].track.suite: runs for runs in bases}
    return [
        SuiteRuns(pair.before or newest[pair.after[0].track.suite], pair.after)
        for pair in pairs
        if pair.after and pair.after[0].track.suite in newest
    ]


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
