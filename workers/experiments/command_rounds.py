"""Rounds of a command suite: one invocation a side, in random order."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from perfdb.measure.document import Entry
from perfdb.measure.errors import PerfdbError
from workers.experiments.command_output import CommandOutput, compare_outputs
from workers.experiments.interleaved_blocks import seconds_per_case
from workers.experiments.pair import SIDES, TargetPair, failures_of, rng, shuffled
from workers.experiments.pytest_session import ALONE, PytestSession, run_in_step, start_session
from workers.experiments.request import CaseKey, ComparisonRequest, NotCompared, PairedValue
from workers.processes.supervisor import OutOfTime
from workers.running.command_suites import lacks_gpu
from workers.subjects.target import BuildFailed

# A first invocation fills caches, and is thrown away unless it took this long.
MAX_DISCARDED_SECONDS = 5.0
MAX_FAILURES_IN_A_ROW = 3

Wanted = Callable[[CaseKey, str | None], bool]
Outcome = CommandOutput | PerfdbError


class CommandRounds:
    def __init__(self, pair: TargetPair, request: ComparisonRequest) -> None:
        self._pair, self._request = pair, request
        self.facts: list[dict[str, dict[str, Any]]] = []
        self.names: list[str] = []
        self._known: dict[CaseKey, None] = {}
        self._can_select = True
        self._in_step = True

    def measure(self, wanted: Wanted) -> Iterator[PairedValue | NotCompared]:
        if lacks_gpu(self._pair.options):
            raise BuildFailed("no GPU is available")
        first, began = not self._known, time.monotonic()
        open_cases = [c for c in self._known if self._request.matches(c) and wanted(c, None)]
        outputs = self._outputs(open_cases)
        if first and any(each.failed_tests for each in outputs):
            # Two sessions at once may get in each other's way, through a port or a database.
            self._in_step, apart = False, self._outputs([], in_step=False)
            self._in_step = all(
                a.failed_tests == b.failed_tests for a, b in zip(outputs, apart, strict=True)
            )
            outputs = outputs if self._in_step else apart
        elif first and not outputs[0].timed_in_turns:
            is_quick = time.monotonic() - began < 2 * MAX_DISCARDED_SECONDS
            outputs = self._outputs([]) if is_quick else outputs
        cases = dict.fromkeys([*outputs[0].cases, *outputs[1].cases])
        # A tool that misreads the filter leaves out cases that it should have run.
        self._can_select &= all(case in cases for case in open_cases)
        self._known |= cases
        self.names = [case.name for case in self._known]
        for case in cases:
            if self._request.matches(case) and wanted(case, None):
                yield from compare_outputs(case, *outputs)

    def _outputs(self, cases: list[CaseKey], in_step: bool = True) -> list[CommandOutput]:
        for _ in range(MAX_FAILURES_IN_A_ROW):
            names = [case.name for case in cases] if self._can_select else []
            outcomes = self._invoke_both(names, in_step and self._in_step)
            outputs = [each for each in outcomes if isinstance(each, CommandOutput)]
            if len(outputs) == 2:
                return outputs
            cases, in_step = [], False
        side = int(isinstance(outcomes[1], PerfdbError))
        with failures_of(side):
            raise BuildFailed(f"at the {SIDES[side]} revision, {outcomes[side]}")

    def _invoke_both(self, names: list[str], in_step: bool) -> list[Outcome]:
        """Only one of the two ever runs at a time."""
        # Equal on both sides, since it moves Python's timings by percents.
        variables = {"PYTHONHASHSEED": str(rng.randrange(1, 2**32))}
        sessions: dict[int, PytestSession] = {}
        outcomes: dict[int, Outcome] = {}
        with contextlib.ExitStack() as stack:
            began = time.monotonic()
            for side in shuffled():
                started = start_session(self._pair, side, variables, names)
                session = sessions[side] = stack.enter_context(started)
                if not (in_step and session.benchmarks):
                    session.choose(self._tests([session], names), ALONE)
                    outcomes[side] = _finish(session)
            both, times = [sessions[0], sessions[1]], {}
            tests = self._tests(both, names)
            if not outcomes:
                seconds = seconds_per_case(time.monotonic() - began, len(tests))
                times = run_in_step(both, tests, seconds)
            for side in sessions.keys() - outcomes.keys():
                sessions[side].choose(tests, ALONE)
                outcomes[side] = _finish(sessions[side])
        for side, outcome in outcomes.items():
            if isinstance(outcome, CommandOutput):
                outcome.timed_in_turns = {test: pair[side] for test, pair in times.items()}
        return [outcomes[0], outcomes[1]]

    def _tests(self, sessions: list[PytestSession], names: list[str]) -> list[str]:
        """At first all of pytest's tests, and later those whose cases are still open."""
        tests = dict.fromkeys(test for session in sessions[::-1] for test in session.tests)
        wanted = {*names, *(each.name for each in self._request.target_series if not self._known)}
        if wanted.isdisjoint(tests):
            return list(tests)
        return [test for test in tests if test in wanted]


def _finish(session: PytestSession) -> Outcome:
    session.finish()
    try:
        entries = session.invocation.entries()
    except OutOfTime:
        raise
    except PerfdbError as error:
        return error
    if session.errors:
        # The failed tests explain the command's exit code, so they stand in for it.
        left_out = {*session.errors, session.invocation.target.suite}
        params: dict[str, Any] = session.invocation.params
        entries = [entry for entry in entries if entry.name not in left_out]
        entries += [Entry(test, params, error=error) for test, error in session.errors.items()]
    return CommandOutput(entries, set(session.errors))
