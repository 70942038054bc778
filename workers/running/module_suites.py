"""Running a suite of harness cases, so that one case's failure costs that case alone."""

import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from perfdb.harness.torch_state import NO_GPU
from perfdb.measure.document import Entry
from perfdb.measure.env_vars import recorded_variables
from perfdb.measure.errors import PerfdbError
from workers.processes.supervisor import OutOfTime, Supervisor
from workers.running.case_results import CaseResult, to_entry
from workers.running.harness_process import CaseFailed, CaseSkipped, HarnessProcess, Variant
from workers.running.sampling import PLANS, sample
from workers.running.selection import Selection
from workers.running.traces import Trace
from workers.subjects.target import BuildFailed, RunOptions, Target
from workers.sysinfo.host import cores_allowed
from workers.sysinfo.nvidia import card_state

# Told the steps done, the steps in all, and the case that is about to be measured.
Progress = Callable[[int, int, str], None]

PROFILE_CALLS = 10
PROFILE_ROWS = 100


def select(target: Target, variants: list[Variant], selection: Selection) -> list[Variant]:
    """The chosen variants, with those that this host has too few cores for marked as skipped."""
    if not variants:
        raise BuildFailed(f"{target.config.module} has no cases: mark functions with @case")
    chosen = [v for v in variants if selection.matches(v.name, v.params, v.tags)]
    if not chosen:
        raise selection.no_match_error(target.suite, [variant.name for variant in variants])
    cores = max(1, cores_allowed())
    for variant in chosen:
        if variant.skipped is None and variant.params["threads"] > cores:
            variant.skipped = f"needs more threads than the {cores:g} cores allowed here"
    return chosen


class ModuleRun:
    """One pass over a suite. Afterwards `facts` and `trace` describe it."""

    def __init__(self, target: Target, options: RunOptions, supervisor: Supervisor) -> None:
        self._target, self._options, self._supervisor = target, options, supervisor
        self._plan = PLANS[options.size]
        self._running: HarnessProcess | None = None
        self._card: str | None = None
        self.facts: dict[str, dict[str, Any]] = {}
        self.trace = Trace()

    def measure(self, selection: Selection, profile: bool, progress: Progress) -> list[Entry]:
        try:
            child = self._child()
            chosen = select(self._target, child.variants, selection)
            if self._options.device == "cuda":
                self._find_card(child, chosen)
            self.facts = child.facts() | {"variables": recorded_variables(child.variables)}
            cases = [CaseResult(variant, skipped=variant.skipped) for variant in chosen]
            try:
                self._run([case for case in cases if not case.failed_or_skipped], profile, progress)
            except (OutOfTime, BuildFailed) as error:
                self._mark_unfinished(cases, str(error))
            return [to_entry(case) for case in cases]
        finally:
            self._stop_process()

    def _find_card(self, child: HarnessProcess, chosen: list[Variant]) -> None:
        """A torch that cannot use the card is an error, and no reason to skip every case."""
        reasons = [variant.skipped or "" for variant in chosen]
        if cause := next((each for each in reasons if each.startswith(NO_GPU)), None):
            raise PerfdbError(cause)
        if not all(reasons):
            self._card = self._options.gpu_uuid or child.card_uuid()

    def _read_card(self, case: CaseResult) -> None:
        if self._card:
            case.card_states.append(card_state(self._card, in_use=True))

    def _run(self, cases: list[CaseResult], profile: bool, progress: Progress) -> None:
        # Rounds go over the whole suite, so a noisy minute touches one share of a case's samples.
        steps = [self._time] * self._plan.processes + [self._profile] * profile
        done = itertools.count()
        for step in steps:
            for _, variants in itertools.groupby(cases, key=lambda case: case.variant.name):
                for case in variants:
                    progress(next(done), len(steps) * len(cases), case.variant.label)
                    if not case.failed_or_skipped:
                        step(case)
                # A process of its own, so that no result depends on the heap that others left.
                if self._plan.processes > 1 and step == self._time:
                    self._stop_process()

    def _time(self, case: CaseResult) -> None:
        child = self._child()
        try:
            case.workload = child.set_up(case.variant)
            self._read_card(case)
            blocks = sample(child.time, self._plan, case.workload.max_calls)
            self._read_card(case)
            if not case.rounds:
                # After timing, to catch values that only overflow as calls pile up.
                child.check()
                case.memory = child.memory()
            child.tear_down()
            case.rounds.append(blocks)
        except CaseSkipped as skip:
            case.skipped = str(skip)
        except CaseFailed as failure:
            case.error = str(failure)
            self._recover()
        if not case.failed_or_skipped and "torch" not in self.facts["software"]:
            # The case may have been the first to import it.
            self.facts |= child.facts()

    def _profile(self, case: CaseResult) -> None:
        child = self._child()
        try:
            with tempfile.TemporaryDirectory(prefix="perfdb-") as folder:
                trace = Path(folder, "trace.json")
                workload = child.set_up(case.variant)
                child.time(1)
                calls = 1 if workload.max_calls else min(case.rounds[0][0].calls, PROFILE_CALLS)
                case.profile = child.profile(calls, trace)[:PROFILE_ROWS]
                child.tear_down()
                if trace.exists():
                    self.trace.add(case.variant.label, trace)
        except (CaseFailed, CaseSkipped, ValueError) as failure:
            case.warnings.append(f"no profile: {str(failure).splitlines()[0]}")
            self._recover()

    def _recover(self) -> None:
        """Let the case clean up if it can. A CUDA error spoils every later call in its process."""
        if self._running is not None and self._running.alive:
            try:
                self._running.tear_down()
            except CaseFailed:
                self._stop_process()
        if self._options.device == "cuda":
            self._stop_process()

    def _mark_unfinished(self, cases: list[CaseResult], reason: str) -> None:
        self._supervisor.log.note(reason)
        for case in (case for case in cases if not case.failed_or_skipped):
            if not case.rounds:
                case.error = f"not measured: {reason}"
            elif len(case.rounds) < self._plan.processes:
                share = f"{len(case.rounds)} of {self._plan.processes} processes"
                case.warnings.append(f"measured in {share}: {reason.splitlines()[0]}")

    def _child(self) -> HarnessProcess:
        if self._running is None or not self._running.alive:
            self._running = HarnessProcess(self._target, self._options, self._supervisor)
        return self._running

    def _stop_process(self) -> None:
        if self._running is not None:
            self._running.close()
