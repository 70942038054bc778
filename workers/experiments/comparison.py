"""Takes rounds until every row is settled, or the time is up."""

import time
from collections import Counter
from typing import Any, NamedTuple

from perfdb.measure.experiments import FAILS, Row
from perfdb.stats.sequential import MIN_ROUNDS
from workers.experiments.blocks import BlockRounds
from workers.experiments.invocations import InvocationRounds
from workers.experiments.judging import is_settled, judge
from workers.experiments.pair import Pair
from workers.experiments.questions import Case, Gap, Question, Reading
from workers.subjects.target import BuildFailed

# The chance that any case's interval misses, however long the experiment goes on.
RISK = 0.05
# Taken even past the budget: a slow suite would otherwise never get a verdict.
SURE_ROUNDS = MIN_ROUNDS + 1
MOST_ROUNDS = 500


class Comparison(NamedTuple):
    rows: list[Row]
    facts: list[dict[str, dict[str, Any]]]
    """Each side's software and build, for a harness suite."""


def compare(pair: Pair, question: Question) -> Comparison:
    """The old target against the new. Raises BuildFailed if either cannot be run at all."""
    old, new = pair.targets
    if bool(old.config.command) != bool(new.config.command):
        raise BuildFailed(f"{old.suite} is a command at one revision, a module at the other")
    rounds = (InvocationRounds if old.config.command else BlockRounds)(pair, question)
    # The harness's CPU time is mostly its wall time again, or else the noise of a sleep.
    tally = Tally(question, minor=set() if old.config.command else {"cpu_time"})
    deadline = time.monotonic() + question.budget
    while tally.rounds < MOST_ROUNDS:
        tally.add(list(rounds.measure(tally.wants)))
        if not tally.cases and not question.focus:
            raise question.selection.refusal(old.suite, rounds.names)
        if tally.finished or (tally.rounds >= SURE_ROUNDS and time.monotonic() > deadline):
            break
        if question.enough and question.enough(tally.rows()):
            break
    return Comparison(tally.rows(), rounds.facts)


class Tally:
    """The readings so far. A case is measured until all but its `minor` metrics are settled."""

    def __init__(self, question: Question, minor: set[str]) -> None:
        self._question, self._minor = question, minor
        self.rounds = 0
        self.cases: dict[Case, dict[str, list[Reading]]] = {}
        self._rows: dict[Case, dict[str, Row]] = {}
        self._gaps: dict[Case, dict[str | None, str]] = {}
        self._visits: Counter[Case] = Counter()
        self._done: set[Case] = set()

    @property
    def finished(self) -> bool:
        return self._done == self.cases.keys()

    def wants(self, case: Case, metric: str | None) -> bool:
        if case in self._done or metric is None:
            return case not in self._done
        named, row = self._question.named_metrics(case), self._rows.get(case, {}).get(metric)
        return (not named or metric in named) and not (row and is_settled(row))

    def add(self, found: list[Reading | Gap]) -> None:
        self.rounds += 1
        for each in found:
            readings = self.cases.setdefault(each.case, {})
            named = self._question.named_metrics(each.case)
            if isinstance(each, Gap):
                self._gaps.setdefault(each.case, {})[each.metric] = each.reason
            elif not named or each.metric in named:
                readings.setdefault(each.metric, []).append(each)
        visited = {each.case for each in found}
        self._visits.update(visited)
        risk = RISK / max(len(self.cases), 1)
        for case in visited:
            self._rows[case] = {
                metric: judge(readings, self._question.margin(case, metric), risk)
                for metric, readings in self.cases[case].items()
            }
        self._done |= {case for case in self.cases if self._is_done(case)}

    def rows(self) -> list[Row]:
        rows: list[Row] = []
        absent = {Case.of(each.name, each.params): None for each in self._question.focus}
        for case in self.cases | absent:
            named, gaps = self._question.named_metrics(case), self._gaps.get(case, {})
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
                reason = gaps.get(metric) or gaps.get(None) or "neither revision measures it"
                rows.append(Row(case.name, dict(case.params), metric, "inconclusive", reason))
        return rows

    def _is_done(self, case: Case) -> bool:
        rows = self._rows[case]
        if not rows or self.rounds - self._visits[case] > MIN_ROUNDS:
            # It cannot be compared, unless a failure was a fluke; or it has stopped appearing.
            return self.rounds >= 2
        minor = self._minor - self._question.named_metrics(case)
        return all(is_settled(row) for metric, row in rows.items() if metric not in minor)
