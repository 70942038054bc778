"""Rounds of a command suite: one invocation a side, in random order."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from perfdb.measure.document import RunDocument
from perfdb.measure.errors import PerfdbError
from perfdb.measure.experiments import FAILS
from perfdb.measure.measurements import Measurement, Omission, flatten
from workers.experiments.pair import SIDES, Pair, shuffled
from workers.experiments.questions import Case, Gap, Question, Reading
from workers.processes.supervisor import OutOfTime
from workers.running.commands import run_command
from workers.subjects.target import BuildFailed

# A first invocation fills caches, and is thrown away unless it took this long.
DEAR_SECONDS = 5.0
MOST_FAILURES_IN_A_ROW = 3


class Written:
    """What one invocation reported."""

    def __init__(self, document: RunDocument) -> None:
        flat = flatten(document)
        self.measured: dict[Case, dict[str, Measurement]] = {}
        self.omitted: dict[Case, Omission] = {Case.of(o.name, o.params): o for o in flat.omissions}
        for each in flat.measurements:
            self.measured.setdefault(Case.of(each.name, each.params), {})[each.metric] = each

    def fails(self, case: Case) -> bool:
        return case in self.omitted and not self.omitted[case].skipped


class InvocationRounds:
    def __init__(self, pair: Pair, question: Question) -> None:
        self._pair, self._question = pair, question
        self._warm: set[int] = set()
        self.facts: list[dict[str, dict[str, Any]]] = []
        self.names: list[str] = []

    def measure(self, wanted: Callable[[Case, str | None], bool]) -> Iterator[Reading | Gap]:
        written = {side: self._invoke(side) for side in shuffled()}
        old, new = written[0], written[1]
        cases = dict.fromkeys([*old.measured, *new.measured, *old.omitted, *new.omitted])
        self.names = [case.name for case in cases]
        for case in cases:
            if self._question.admits(case) and wanted(case, None):
                yield from _readings(case, old, new)

    def _invoke(self, side: int) -> Written:
        target, failures = self._pair.targets[side], 0
        while True:
            began = time.monotonic()
            try:
                entries = run_command(target, self._pair.placement, self._pair.supervisor)
            except OutOfTime:
                raise
            except PerfdbError as error:
                failures += 1
                if failures == MOST_FAILURES_IN_A_ROW:
                    raise BuildFailed(f"at the {SIDES[side]} revision, {error}") from None
                continue
            if side in self._warm or time.monotonic() - began > DEAR_SECONDS:
                return Written(RunDocument(entries))
            self._warm.add(side)


def _readings(case: Case, old: Written, new: Written) -> Iterator[Reading | Gap]:
    known = all(case in side.measured or side.fails(case) for side in (old, new))
    if known or old.fails(case) or new.fails(case):
        yield Reading(case, FAILS, "", "lower", float(old.fails(case)), float(new.fails(case)))
    for name, side in zip(SIDES, (old, new), strict=True):
        if case not in side.measured:
            if side.fails(case):
                yield Gap(case, f"it fails at the {name} revision")
            else:
                yield Gap(case, f"the {name} revision does not measure it")
            return
    before, after = old.measured[case], new.measured[case]
    for metric in before | after:
        was, now = before.get(metric), after.get(metric)
        if was is None or now is None:
            yield Gap(case, f"only the {SIDES[was is None]} revision measures it", metric)
        elif (was.version, was.unit) != (now.version, now.unit):
            yield Gap(case, "its version or unit changed, so the two values differ in kind", metric)
        else:
            yield Reading(case, metric, was.unit, was.better or now.better, was.value, now.value)
