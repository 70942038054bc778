"""A candidate measured in turns with its base, and the gate's comparison that follows from that."""

import math
from collections import Counter
from dataclasses import dataclass, field
from statistics import median
from typing import Annotated

from msgspec import Meta, Struct

from perfdb.measure import limits
from perfdb.measure.comparison import (
    ROW_VERDICTS,
    Base,
    Comparison,
    Failed,
    Head,
    Row,
    Skipped,
    Unpaired,
)
from perfdb.measure.display import case_order, relative_change, short_commit
from perfdb.measure.document import CommitId, Entry, Metric
from perfdb.measure.experiments import FAILS, NO_DIRECTION, ExperimentRow, OpChange
from perfdb.measure.overall_verdict import decide, geomean, worst_row_first
from perfdb.measure.profiles import MAX_LISTED, ProfileDiff

# As in the gate of a history: a slowdown this large must be ruled out for a pass, and one of
# the smaller size fails once it is certain.
MAX_UNSEEN, MIN_FAILING = 0.10, 0.025


class SideBySide(Struct, omit_defaults=True):
    """One suite. `problem` says why the old side could not be measured, wholly or in part."""

    old: CommitId | None
    new: CommitId
    rows: Annotated[list[ExperimentRow], Meta(max_length=limits.RESULTS)] = []
    problem: Annotated[str, Meta(max_length=limits.TEXT_CHARS)] = ""
    notes: Annotated[list[str], Meta(max_length=20)] = []
    ops: Annotated[list[OpChange], Meta(max_length=MAX_LISTED)] = []
    profile: ProfileDiff | None = None
    """With `ops`, it explains the worst row."""

    def entries(self) -> list[Entry]:
        """What the new side measured, as a run's entries."""
        found: dict[object, Entry] = {}
        for row in self.rows:
            entry = Entry(row.name, dict(row.params))
            key = row.name, *row.params.items()
            if row.skipped:
                found.setdefault(key, entry).skipped = row.reason.removeprefix("skipped: ")
            elif row.new and row.metric != FAILS:
                metric = Metric(row.metric, row.new.value, row.unit, row.better)
                found.setdefault(key, entry).metrics.append(metric)
            elif row.new and row.new.value:
                found.setdefault(key, entry).error = row.error or "it fails"
        return list(found.values())


@dataclass
class ComparedCases:
    """An experiment's rows as the gate lists them. Every `series` is 0 until a server sets it."""

    rows: list[Row] = field(default_factory=list)
    failed: list[Failed] = field(default_factory=list)
    missing: list[Unpaired] = field(default_factory=list)
    new: list[Unpaired] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @classmethod
    def of(cls, suite: str, environment: str, rows: list[ExperimentRow]) -> "ComparedCases":
        cases = cls()
        failing = [(r.name, r.params) for r in rows if r.metric == FAILS and r.new and r.new.high]
        for row in rows:
            case, lone = (suite, environment, row.name, row.params), row.old or row.new
            if row.metric == FAILS:
                if row.old and row.new and row.new.high:
                    newly = row.verdict == "worse" or (row.new.low > 0 and not row.old.high)
                    flaky = not newly and not row.new.low
                    cases.failed.append(Failed(*case, None, row.error, newly, flaky=flaky))
            elif row.old and row.new:
                cases.rows.append(_gate_row(suite, environment, row, row.old.value, row.new.value))
            elif row.skipped:
                cases.skipped.append(Skipped(*case, None, row.reason.removeprefix("skipped: ")))
            elif lone and (row.name, row.params) not in failing:
                unpaired = Unpaired(*case, row.metric, 0, row.unit, lone.value)
                (cases.missing if row.old else cases.new).append(unpaired)
        return cases

    def sort(self) -> None:
        self.rows.sort(key=worst_row_first)
        for cases in (self.failed, self.missing, self.new, self.skipped):
            cases.sort(key=lambda c: (c.suite, c.environment, case_order(c.name, c.params)))

    def comparison(self, outcome: SideBySide) -> Comparison:
        self.sort()
        rows = self.rows
        undecided = sum(row.doubtful and not row.accepted for row in rows)
        verdict, reason = decide(rows, self.failed, self.missing, undecided, outcome.problem)
        sizes = [row.detectable for row in rows if row.detectable is not None]
        described = f"{short_commit(outcome.old or '')}, measured in turns on the same machine"
        return Comparison(
            verdict=verdict,
            reason=reason,
            url="",
            base=Base(outcome.old, [], "merge_base", described) if outcome.old and rows else None,
            head=Head(outcome.new, []),
            counts=dict.fromkeys(ROW_VERDICTS, 0) | Counter(row.verdict for row in rows),
            rows=rows,
            missing=self.missing,
            new=self.new,
            failed=self.failed,
            geomean=geomean(rows, len(rows) + len(self.missing) + len(self.new)),
            skipped=self.skipped,
            detectable=median(sizes) if sizes else None,
            notes=list(outcome.notes),
        )


def _gate_row(suite: str, environment: str, row: ExperimentRow, before: float, after: float) -> Row:
    # The paired ratio is what was judged, and the two medians may differ by another.
    after = before * row.ratio if row.ratio is not None else after
    verdict, slowdown = "changed" if row.reason == NO_DIRECTION else row.verdict, row.slowdown
    is_open = verdict == "inconclusive" and row.better is not None
    doubtful = is_open and (
        slowdown is None
        or slowdown.high > math.log1p(MAX_UNSEEN)
        or (slowdown.low > 0 and slowdown.size > MIN_FAILING)
    )
    detectable = None
    if slowdown and row.ratio is not None:
        detectable = math.expm1(min(slowdown.size - slowdown.low, 100))
        detectable = detectable and max(detectable, MIN_FAILING)
    return Row(
        suite=suite,
        environment=environment,
        name=row.name,
        params=row.params,
        metric=row.metric,
        series=0,
        unit=row.unit,
        better=row.better,
        before=before,
        after=after,
        change=relative_change(before, after),
        low=None if row.low is None else row.low - 1,
        high=None if row.high is None else row.high - 1,
        verdict=verdict,
        doubtful=doubtful,
        accepted=False,
        reason=f"side by side, {row.reason}",
        detectable=detectable,
        proven=verdict != "inconclusive",
    )
