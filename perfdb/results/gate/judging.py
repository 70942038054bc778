"""The gate's one call into the statistics: a suite's values in, a judgement of each series out."""

from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct

from perfdb.measure.document import Better
from perfdb.results.gate.report import RowVerdict
from perfdb.results.packing import Floats, Ids
from perfdb.stats.gate import Judgement, judge_rows
from perfdb.stats.rows import count, stack


class ComparedSeries(Struct, gc=False):
    unit: str
    better: Better | None
    floor: float
    """The smallest change that the project's rules care about, in the series' unit."""


@dataclass(frozen=True)
class RunGroup:
    """Runs, oldest first. Each matrix has a row for each series and a column for each run."""

    run_ids: list[int]
    hardware: list[str]
    values: Floats
    """NaN where a run has no value."""
    series_ids: Ids
    """The stored series that each value is under, or 0 where there is no value."""


@dataclass(frozen=True)
class SuiteValues:
    """One suite in one environment, or in two. Every row has a value in `after`, and one in
    `before` or else in the first `base_end` runs of `history`."""

    series: list[ComparedSeries]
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


class RowJudgement(Struct, gc=False):
    verdict: RowVerdict
    before: float
    after: float
    low: float | None
    """With `high`, an interval of `after - before`, in the series' unit."""
    high: float | None
    detectable: float | None
    """The smallest worsening that the row could have been failed for, as a fraction."""
    doubtful: bool
    """Another run would help to settle it."""
    blocks_pass: bool
    """It is inconclusive, with so much in doubt that the whole comparison is inconclusive too."""
    reason: str


@dataclass
class SuiteJudgement:
    rows: list[RowJudgement]
    notes: list[str] = field(default_factory=list)
    """Sentences about the suite as a whole."""


def judge_suite(suite: SuiteValues) -> SuiteJudgement:
    later = set(suite.after.run_ids) - set(suite.before.run_ids)
    earlier = [n for n, pk in enumerate(suite.history.run_ids[: suite.base_end]) if pk not in later]
    history = stack([suite.history.values[:, earlier]])
    before, after = stack([suite.before.values]), stack([suite.after.values])
    # A series that the tracked branch lacks has only the base's own runs to show its noise.
    if (unknown := np.isnan(history[:, 0])).any():
        history = stack([np.hstack([history, np.where(unknown[:, None], before, np.nan)])])
    # One that the base lacks is compared with its last value before that.
    lacking = np.flatnonzero(np.isnan(before[:, 0]))
    before[lacking, 0] = history[lacking, count(history[lacking]) - 1]
    directions = [series.better for series in suite.series]
    floors = np.array([series.floor for series in suite.series])
    judgements = judge_rows(history, before, after, directions, floors)
    return SuiteJudgement([_row(judged) for judged in judgements])


def _row(judged: Judgement) -> RowJudgement:
    detectable = None
    if judged.high is not None and judged.after:
        detectable = (judged.before + judged.high - judged.after) / abs(judged.after)
    return RowJudgement(
        judged.verdict,
        judged.before,
        judged.after,
        judged.low,
        judged.high,
        detectable,
        judged.doubtful,
        judged.verdict == "inconclusive",
        judged.reason,
    )
