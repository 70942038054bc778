"""Takes rounds until every row is settled, or the time is up."""

import time
from collections import Counter
from typing import Any, NamedTuple

from perfdb.measure.experiments import FAILS, ExperimentRow, Percentiles
from perfdb.stats.sequential_intervals import MIN_ROUNDS
from workers.experiments.command_rounds import CommandRounds
from workers.experiments.harness_rounds import HarnessRounds
from workers.experiments.pair import TargetPair
from workers.experiments.request import CaseKey, ComparisonRequest, NotCompared, PairedValue
from workers.experiments.verdicts import is_settled, judge
from workers.subjects.target import BuildFailed

# The chance that any unchanged case is called changed, however long the experiment goes on.
ALPHA = 0.05
# Taken even past the budget: a slow suite would otherwise never get a verdict.
GUARANTEED_ROUNDS = MIN_ROUNDS + 1
MAX_ROUNDS = 500


class SuiteComparison(NamedTuple):
    rows: list[ExperimentRow]
    facts: list[dict[str, dict[str, Any]]]
    """Each side's software and build, for a harness suite."""


def compare(pair: TargetPair, request: ComparisonRequest) -> SuiteComparison:
    """The old target against the new. Raises BuildFailed if either cannot be run at all."""
    old, new = pair.targets
    if bool(old.config.command) != bool(new.config.command):
        raise BuildFailed(f"{old.suite} is a command at one revision, a module at the other")
    rounds = (CommandRounds if old.config.command else HarnessRounds)(pair, request)
    # The harness's CPU time is mostly its wall time again, or else the noise of a sleep.
    results = RoundResults(request, minor=set() if old.config.command else {"cpu_time"})
    pair.check_builds()
    deadline = time.monotonic() + request.budget
    while results.rounds < MAX_ROUNDS:
        began = time.monotonic()
        results.add(list(rounds.measure(results.wants)))
        if results.rounds == 1:
            pair.check_imports()
        if not results.cases and not request.target_series:
            raise request.selection.no_match_error(old.suite, rounds.names)
        request.on_round(results.rounds, results.rows())
        next_ends = 2 * time.monotonic() - began
        if results.finished or (results.rounds >= GUARANTEED_ROUNDS and next_ends > deadline):
            break
        if request.stop_early and request.stop_early(results.rows()):
            break
    return SuiteComparison(results.rows(), rounds.facts)


class RoundResults:
    """The readings so far. A case is measured until all but its `minor` metrics are settled."""

    def __init__(self, request: ComparisonRequest, minor: set[str]) -> None:
        self._request, self._minor = request, minor
        self.rounds = 0
        self.cases: dict[CaseKey, dict[str, list[PairedValue]]] = {}
        self._rows: dict[CaseKey, dict[str, ExperimentRow]] = {}
        self._gaps: dict[CaseKey, dict[str | None, NotCompared]] = {}
        self._visits: Counter[CaseKey] = Counter()
        self._done: set[CaseKey] = set()

    @property
    def finished(self) -> bool:
        return self._done == self.cases.keys()

    def wants(self, case: CaseKey, metric: str | None) -> bool:
        if case in self._done or metric is None:
            return case not in self._done
        named, row = self._request.named_metrics(case), self._rows.get(case, {}).get(metric)
        return (not named or metric in named) and not (row and is_settled(row))

    def add(self, found: list[PairedValue | NotCompared]) -> None:
        self.rounds += 1
        for each in found:
            readings = self.cases.setdefault(each.case, {})
            named = self._request.named_metrics(each.case)
            if isinstance(each, NotCompared):
                self._gaps.setdefault(each.case, {})[each.metric] = each
            elif not named or each.metric in named:
                readings.setdefault(each.metric, []).append(each)
        visited = {each.case for each in found}
        self._visits.update(visited)
        for case in visited:
            self._rows[case] = {metric: self._judge(r) for metric, r in self.cases[case].items()}
        self._done |= {case for case in self.cases if self._is_done(case)}

    def rows(self) -> list[ExperimentRow]:
        rows: list[ExperimentRow] = []
        absent = {CaseKey.of(each.name, each.params): None for each in self._request.target_series}
        for case in self.cases | absent:
            named, gaps = self._request.named_metrics(case), self._gaps.get(case, {})
            judged = {
                metric: row
                for metric, row in self._rows.get(case, {}).items()
                if metric != FAILS or named or any(r.old or r.new for r in self.cases[case][FAILS])
            }
            rows += judged.values()
            expected = named or {metric for metric in gaps if metric}
            if not (expected or judged):
                expected = {"wall_time"}
            for metric in sorted(expected - judged.keys()):
                absence = NotCompared(case, "neither revision measures it")
                rows.append(_without_ratio(gaps.get(metric) or gaps.get(None) or absence, metric))
        return rows

    def _judge(self, readings: list[PairedValue]) -> ExperimentRow:
        margin = self._request.margin(readings[0].case, readings[0].metric)
        row = judge(readings, margin, ALPHA / len(self.cases), self._request.is_gate)
        # Any case could be the one that is called worse by chance, so they share that risk. Only a
        # case that did change can be missed, so each has the whole risk for being called the same.
        if row.verdict == "inconclusive" and len(self.cases) > 1:
            alone = judge(readings, margin, ALPHA, self._request.is_gate)
            return alone if alone.verdict == "same" else row
        return row

    def _is_done(self, case: CaseKey) -> bool:
        rows = self._rows[case]
        if not rows or self.rounds - self._visits[case] > MIN_ROUNDS:
            # It cannot be compared, unless a failure was a fluke; or it has stopped appearing.
            return self.rounds >= 2
        minor = self._minor - self._request.named_metrics(case)
        return all(is_settled(row) for metric, row in rows.items() if metric not in minor)


def _without_ratio(gap: NotCompared, metric: str) -> ExperimentRow:
    row = ExperimentRow(gap.case.name, dict(gap.case.params), metric, "inconclusive", gap.reason)
    if lone := gap.lone:
        level = Percentiles(lone.value, lone.value, lone.value)
        row.old, row.new = (None, level) if lone.side else (level, None)
        row.unit, row.skipped = lone.unit, lone.skipped
    return row
