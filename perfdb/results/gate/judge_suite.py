"""The gate's one call into the statistics: a suite's values in, a judgement of each series out."""

import math
from dataclasses import dataclass, replace

import numpy as np

from perfdb.results.disturbed_samples import EARLIER_RUNS, Suspect, find_disturbed
from perfdb.results.gate.suite_data import MeasuredSeries
from perfdb.results.packing import Floats, Ids
from perfdb.results.series_traits import DIRECTIONS, traits_of
from perfdb.stats.gate import GateInput, SharedHistory, SuiteFacts, judge
from perfdb.stats.model import Runs
from perfdb.stats.row_verdicts import Criteria, Judgement

# A host that differs from the base's by less is not worth a sentence.
MIN_NOTED = 0.05
DISTURBED = (
    "the host may have been busy, as its best sample is about as good as ever "
    "or its GPU was throttled or shared: run it again"
)


@dataclass(frozen=True)
class RunGroup:
    """Runs, oldest first. Each matrix has a row for each series and a column for each run."""

    run_ids: list[int]
    hardware: list[str]
    values: Floats
    """NaN where a run has no value."""
    series_ids: Ids
    """The stored series that each value is under, or 0 where there is no value."""

    def runs(self, columns: list[int] | None = None) -> Runs:
        if columns is None:
            return Runs(self.values, self.hardware)
        return Runs(self.values[:, columns], [self.hardware[column] for column in columns])

    def results(self, row: int, end: int | None = None) -> list[tuple[int, int]]:
        """The series id and run id of each of a row's values."""
        keys = zip(self.series_ids[row, :end].tolist(), self.run_ids[:end], strict=True)
        return [key for key in keys if key[0]]


@dataclass(frozen=True)
class SuiteValues:
    """One suite in one environment, or in two. Every row has a value in `after`, and one in
    `before` or else in the first `base_end` runs of `history`."""

    series: list[MeasuredSeries]
    floors: list[float]
    """The smallest change of each that the project's rules care about, in its unit."""
    history: RunGroup
    """The base's lineage on tracked branches, which may be empty. A base that is a candidate is
    not in it. If `after` lies in the same lineage, so do its runs and those around both sides."""
    base_end: int
    """How many runs of `history` are no later than the base."""
    before: RunGroup
    after: RunGroup
    after_history: RunGroup | None
    """The lineage of an `after` side on another tracked branch or in another environment."""
    across_environments: bool
    total_rows: int
    """In the whole comparison, which may span several suites."""


@dataclass
class SuiteJudgement:
    rows: list[Judgement]
    notes: list[str]
    """Sentences about the suite as a whole."""
    new_hardware: list[str]
    """What it ran on that the base's history has seldom or never run on."""


def judge_suite(suite: SuiteValues) -> SuiteJudgement:
    traits = traits_of([(each.unit, each.better, each.case_key) for each in suite.series])
    if suite.across_environments:
        # There the hosts are what is being compared.
        traits = replace(traits, signs=0 * traits.signs)
    directions = np.array([DIRECTIONS.get(each.better or "", 0) for each in suite.series])
    compared, past = {*suite.before.run_ids, *suite.after.run_ids}, suite.history.run_ids
    earlier = [n for n, pk in enumerate(past[: suite.base_end]) if pk not in compared]
    judgements, facts = judge(
        GateInput(
            suite.history.runs(earlier),
            suite.before.runs(),
            suite.after.runs(),
            traits,
            Criteria(directions, np.array(suite.floors), suite.total_rows),
            base_is_candidate=set(past).isdisjoint(suite.before.run_ids),
            lineage=_lineage(suite),
        )
    )
    _doubt_disturbed(suite, judgements, traits.signs.tolist())
    return SuiteJudgement(judgements, _notes(facts), facts.new_hardware)


def _lineage(suite: SuiteValues) -> SharedHistory | None:
    """Another branch's or environment's history is read as if it followed the base's."""
    history, others = suite.history, suite.after_history
    base, head = suite.before.run_ids[-1], suite.after.run_ids[-1]
    if base not in history.run_ids or base == head:
        return None
    before = history.run_ids.index(base)
    if others and head in others.run_ids:
        own = others.runs([n for n, pk in enumerate(others.run_ids) if pk not in history.run_ids])
        values = np.hstack([history.values, own.values])
        runs = Runs(values, [*history.hardware, *own.hardware])
        return SharedHistory(runs, before, values.shape[1] - 1) if own.hardware else None
    if head not in history.run_ids:
        return None
    # With no run between or after the two sides, the history knows no more than they do.
    if history.run_ids[before + 1 :] == suite.after.run_ids:
        return None
    return SharedHistory(history.runs(), before, history.run_ids.index(head))


def _doubt_disturbed(suite: SuiteValues, judgements: list[Judgement], signs: list[int]) -> None:
    """A timing that is worse by one run alone is not believed if its samples are disturbed."""
    suspects = {}
    for row, judged in enumerate(judgements):
        if judged.verdict == "worse" and judged.single_run and signs[row] and judged.before > 0:
            earlier = suite.history.results(row, suite.base_end) + suite.before.results(row)
            change = judged.after / judged.before
            suspects[row] = Suspect(suite.after.results(row)[0], earlier[-EARLIER_RUNS:], change)
    for row, disturbed in zip(suspects, find_disturbed(list(suspects.values())), strict=True):
        if disturbed:
            judgements[row] = judgements[row].in_doubt(DISTURBED)


def _notes(facts: SuiteFacts) -> list[str]:
    notes = []
    if facts.new_hardware:
        notes.append(
            f"It ran on {'; '.join(facts.new_hardware)}, which the base branch has seldom or never "
            "run on. Its timings cannot be judged until the base has been measured there."
        )
    elif abs(facts.host_slowdown) > MIN_NOTED:
        notes.append(
            f"The host was {_slower(facts.host_slowdown)} than the base's, going by the whole "
            "suite, so the base's timings are scaled to it."
        )
    if facts.unusual_slowdown is not None:
        notes.append(
            f"The suite as a whole is {_slower(facts.unusual_slowdown)}, which is more than its "
            "runs usually differ."
        )
    elif facts.max_usual_slowdown is not None and facts.max_usual_slowdown > MIN_NOTED:
        notes.append(
            f"A slowdown of the whole suite by up to {math.expm1(facts.max_usual_slowdown):.0%} "
            "would look like one of its usual slow hosts."
        )
    return notes


def _slower(slowdown: float) -> str:
    return f"{math.expm1(abs(slowdown)):.0%} {'slower' if slowdown > 0 else 'faster'}"
