"""Rounds of a command suite: one invocation a side, in random order."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from perfdb.measure.document import RunDocument
from perfdb.measure.errors import PerfdbError
from perfdb.measure.experiments import FAILS
from perfdb.measure.measurements import Measurement, flatten
from workers.experiments.pair import SIDES, TargetPair, shuffled
from workers.experiments.request import CaseKey, ComparisonRequest, NotCompared, PairedValue
from workers.processes.supervisor import OutOfTime
from workers.running.command_suites import run_command
from workers.subjects.target import BuildFailed

# A first invocation fills caches, and is thrown away unless it took this long.
MAX_DISCARDED_SECONDS = 5.0
MAX_FAILURES_IN_A_ROW = 3


class CommandOutput:
    """What one invocation reported."""

    def __init__(self, document: RunDocument) -> None:
        flat = flatten(document)
        self.measured: dict[CaseKey, dict[str, Measurement]] = {}
        self.omitted = {CaseKey.of(each.name, each.params): each for each in flat.omissions}
        for each in flat.measurements:
            self.measured.setdefault(CaseKey.of(each.name, each.params), {})[each.metric] = each

    def fails(self, case: CaseKey) -> bool:
        return case in self.omitted and not self.omitted[case].skipped


class CommandRounds:
    def __init__(self, pair: TargetPair, request: ComparisonRequest) -> None:
        self._pair, self._request = pair, request
        self._warm: set[int] = set()
        self.facts: list[dict[str, dict[str, Any]]] = []
        self.names: list[str] = []

    def measure(
        self, wanted: Callable[[CaseKey, str | None], bool]
    ) -> Iterator[PairedValue | NotCompared]:
        written = {side: self._invoke(side) for side in shuffled()}
        old, new = written[0], written[1]
        cases = dict.fromkeys([*old.measured, *new.measured, *old.omitted, *new.omitted])
        self.names = [case.name for case in cases]
        for case in cases:
            if self._request.matches(case) and wanted(case, None):
                yield from _readings(case, old, new)

    def _invoke(self, side: int) -> CommandOutput:
        target, failures = self._pair.targets[side], 0
        while True:
            began = time.monotonic()
            try:
                entries = run_command(target, self._pair.options, self._pair.supervisor)
            except OutOfTime:
                raise
            except PerfdbError as error:
                failures += 1
                if failures == MAX_FAILURES_IN_A_ROW:
                    raise BuildFailed(f"at the {SIDES[side]} revision, {error}") from None
                continue
            if side in self._warm or time.monotonic() - began > MAX_DISCARDED_SECONDS:
                return CommandOutput(RunDocument(entries))
            self._warm.add(side)


def _readings(
    case: CaseKey, old: CommandOutput, new: CommandOutput
) -> Iterator[PairedValue | NotCompared]:
    known = all(case in side.measured or side.fails(case) for side in (old, new))
    if known or old.fails(case) or new.fails(case):
        yield PairedValue(case, FAILS, "", "lower", float(old.fails(case)), float(new.fails(case)))
    for name, side in zip(SIDES, (old, new), strict=True):
        if case not in side.measured:
            if side.fails(case):
                yield NotCompared(case, f"it fails at the {name} revision")
            else:
                yield NotCompared(case, f"the {name} revision does not measure it")
            return
    before, after = old.measured[case], new.measured[case]
    for metric in before | after:
        was, now = before.get(metric), after.get(metric)
        if was is None or now is None:
            yield NotCompared(case, f"only the {SIDES[was is None]} revision measures it", metric)
        elif (was.version, was.unit) != (now.version, now.unit):
            reason = "its version or unit changed, so the two values differ in kind"
            yield NotCompared(case, reason, metric)
        else:
            better = was.better or now.better
            yield PairedValue(case, metric, was.unit, better, was.value, now.value)
