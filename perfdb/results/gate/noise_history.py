"""Which runs of the tracked branches a comparison learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from perfdb.results.branch_lineage import (
    Lineage,
    Lineages,
    LineageWindow,
    holds,
    read_lineage_windows,
)
from perfdb.results.gate.find_base import tracked_ancestors
from perfdb.results.gate.sides import SuiteRuns
from perfdb.results.models import Run

# Runs up to and including the base, which show the noise between runs.
HISTORY_RUNS = 100
# Where both sides lie in one history: the runs before the `after` side, and those after each side.
RUNS_BEFORE_AFTER = 64
LATER_RUNS = 32


@dataclass
class HistoryPlan:
    base_window: LineageWindow | None = None
    """The base's lineage up to the base or, for a base that is a candidate, up to its ancestor."""
    to_base: list[int] = field(default_factory=list)
    """The ids of the runs in that window."""
    history: set[int] = field(default_factory=set)
    after_history: set[int] | None = None
    tracks: list[int] = field(default_factory=list)
    """All that these runs may be in, nearest first."""


def plan_histories(lineages: Lineages, pairs: Sequence[SuiteRuns]) -> list[HistoryPlan]:
    compared = [pair for pair in pairs if pair.before and pair.after]
    heads = [pair.before[0] for pair in compared]
    heads += [pair.after[0] for pair in compared if _has_own_history(pair)]
    ends = _history_windows(lineages, heads)

    plans, windows = [], []
    for pair in pairs:
        plans.append(HistoryPlan())
        both = pair.before and pair.after
        windows.append(_choose_windows(pair, plans[-1], ends) if both else ([], []))
    ids = iter(read_lineage_windows([window for own, others in windows for window in own + others]))
    for plan, (own, others) in zip(plans, windows, strict=True):
        found = [next(ids) for _ in own]
        plan.to_base = found[0] if plan.base_window else []
        plan.history.update(*found)
        if others:
            plan.after_history = {*next(ids), *(plan.after_history or ())}
        lines = [window.lineage for window in own + others]
        plan.tracks = list(dict.fromkeys(segment.track for line in lines for segment in line))
    return plans


def _has_own_history(pair: SuiteRuns) -> bool:
    base, head = pair.before[0].track, pair.after[0].track
    return head.has_history or head.environment != base.environment


def _history_windows(lineages: Lineages, runs: list[Run]) -> dict[int, LineageWindow]:
    """By run id, the last tracked runs that it grew out of. It may have none."""
    candidates = [run for run in runs if not run.track.has_history]
    anchors = {run.pk: run for run in runs if run.track.has_history}
    for run, ancestor in zip(candidates, tracked_ancestors(lineages, candidates), strict=True):
        if ancestor:
            anchors[run.pk] = ancestor
    lines = lineages.of_runs(list(anchors.values()))
    windows = {
        pk: LineageWindow(lineage, HISTORY_RUNS, anchor)
        for (pk, anchor), lineage in zip(anchors.items(), lines, strict=True)
    }
    # A candidate of unknown descent still has the default branch's noise.
    for run in candidates:
        for track in lineages.family(run.track):
            if run.pk not in windows and track.branch == lineages.project.main_branch:
                windows[run.pk] = LineageWindow(lineages.of_track(track), HISTORY_RUNS)
    return windows


def _choose_windows(
    pair: SuiteRuns, plan: HistoryPlan, ends: dict[int, LineageWindow]
) -> tuple[list[LineageWindow], list[LineageWindow]]:
    """Those of `history`, the base's first, and that of `after_history`."""
    base, head = pair.before[0], pair.after[0]
    plan.base_window = ends.get(base.pk)
    own = [plan.base_window] if plan.base_window else []
    if base.track.has_history:
        plan.history.update(run.pk for run in pair.before)
    if not _has_own_history(pair) or head.pk not in ends:
        return own, []
    lineage = _shared_lineage(base, head, ends)
    if lineage is None:
        plan.after_history = {run.pk for run in pair.after if head.track.has_history}
        return own, [ends[head.pk]]
    plan.history.update(run.pk for run in pair.after)
    return [
        LineageWindow(lineage, HISTORY_RUNS, base),
        LineageWindow(lineage, LATER_RUNS, base, after=True),
        LineageWindow(lineage, RUNS_BEFORE_AFTER + len(pair.after), head),
        LineageWindow(lineage, LATER_RUNS, head, after=True),
    ], []


def _shared_lineage(base: Run, head: Run, ends: dict[int, LineageWindow]) -> Lineage | None:
    if not (base.track.has_history and head.track.has_history):
        return None
    older, newer = sorted((base, head), key=lambda run: run.order)
    lineage = ends[newer.pk].lineage
    return lineage if holds(lineage, older) else None
