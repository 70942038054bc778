"""Rounds of a harness suite: two fresh interpreters take turns at short blocks of calls."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any

from perfdb.harness.cpu_pinning import ThreadingProfile
from perfdb.harness.timing import Block
from perfdb.measure.experiments import FAILS
from workers.experiments.pair import SIDES, TargetPair, shuffled
from workers.experiments.request import CaseKey, ComparisonRequest, NotCompared, PairedValue
from workers.running.case_results import counted_in_ticks
from workers.running.harness_process import (
    CaseFailed,
    CaseSkipped,
    HarnessProcess,
    Variant,
    Workload,
)
from workers.running.sampling import UNTIMED_CALLS, warm_up
from workers.sysinfo.host import cores_allowed

BLOCK_SECONDS, WARM_UP_SECONDS = 0.004, 0.03
# The cases are timed for a tenth as long as the processes took to start, each within these limits.
# Fresh processes differ by more than a longer round would resolve.
MIN_SECONDS, MAX_SECONDS = 0.1, 1.0
MAX_STRETCH = 6
MIN_PAIRS, MAX_PAIRS = 3, 200
TIMED = {"wall_time", "cpu_time", "throughput"}


class HarnessRounds:
    """After a round, `facts` holds each side's software and build."""

    def __init__(self, pair: TargetPair, request: ComparisonRequest) -> None:
        self._pair, self._request = pair, request
        self.facts: list[dict[str, dict[str, Any]]] = []
        self.names: list[str] = []

    def measure(
        self, wanted: Callable[[CaseKey, str | None], bool]
    ) -> Iterator[PairedValue | NotCompared]:
        with contextlib.ExitStack() as stack:
            began = time.monotonic()
            children = stack.enter_context(self._pair.fresh_children())
            cases = {c: v for c, v in self._cases(children).items() if wanted(c, None)}
            share = (time.monotonic() - began) / 10 / max(len(cases), 1)
            seconds = min(max(share, MIN_SECONDS), MAX_SECONDS)
            self.facts = self.facts or [child.facts() for child in children]
            for case, variants in cases.items():
                if reason := _why_not_comparable(variants):
                    yield NotCompared(case, reason)
                    continue
                if not all(child.alive for child in children):
                    stack.close()
                    children = stack.enter_context(self._pair.fresh_children())
                metrics = {m for m in (*TIMED, "peak_memory", FAILS) if wanted(case, m)}
                yield from self._measure(case, children, variants, metrics, seconds)

    def _cases(self, children: list[HarnessProcess]) -> dict[CaseKey, dict[int, Variant]]:
        self.names = [variant.name for child in children for variant in child.variants]
        cases: dict[CaseKey, dict[int, Variant]] = {}
        for side, child in enumerate(children):
            for variant in child.variants:
                case = CaseKey.of(variant.name, variant.params)
                if self._request.matches(case, variant.tags):
                    cases.setdefault(case, {})[side] = variant
        # Cases for another device are not worth a row, unless they are what was asked for.
        runnable = {c: v for c, v in cases.items() if not all(each.skipped for each in v.values())}
        return cases if self._request.target_series else runnable or cases

    def _measure(
        self,
        case: CaseKey,
        children: list[HarnessProcess],
        variants: dict[int, Variant],
        metrics: set[str],
        seconds: float,
    ) -> Iterator[PairedValue | NotCompared]:
        sides = [RunningCase(children[side], variants[side]) for side in (0, 1)]
        try:
            for side in shuffled():
                sides[side].attempt(RunningCase.make_ready)
        except CaseSkipped as skip:
            yield NotCompared(case, f"skipped: {skip}")
            return
        if metrics & TIMED:
            _interleave(sides, seconds)
        for each in sides:
            if FAILS in metrics:
                each.attempt(lambda side: side.child.check())
            if "peak_memory" in metrics:
                each.attempt(RunningCase.count_memory)
            each.attempt(lambda side: side.child.tear_down())
        old, new = sides
        yield PairedValue(case, FAILS, "", "lower", float(bool(old.error)), float(bool(new.error)))
        for name, each in zip(SIDES, sides, strict=True):
            if each.error:
                self._pair.supervisor.log.note(f"At the {name} revision: {each.error}")
                yield NotCompared(case, f"it fails at the {name} revision")
                # A CUDA error spoils every later call in its process.
                if self._pair.options.device == "cuda":
                    each.child.close()
        if not (old.error or new.error):
            yield from _readings(case, old, new)


class RunningCase:
    """One case in one process."""

    workload: Workload

    def __init__(self, child: HarnessProcess, variant: Variant) -> None:
        self.child, self.variant = child, variant
        self.calls, self.max_pairs = 1, MAX_PAIRS
        self.blocks: list[Block] = []
        self.memory: int | None = None
        self.threading, self.error = ThreadingProfile(threaded=False, pinnable=False), ""

    def attempt(self, step: Callable[["RunningCase"], object]) -> None:
        try:
            if not self.error:
                step(self)
        except CaseFailed as failure:
            self.error = str(failure)

    def make_ready(self) -> None:
        self.workload = self.child.set_up(self.variant)
        limit = self.workload.max_calls
        allowed = math.inf if limit is None else limit - UNTIMED_CALLS
        max_block = allowed if limit is None else max(1, allowed // 24)
        self.calls = warm_up(self.child.time, WARM_UP_SECONDS, BLOCK_SECONDS, max_block)
        self.max_pairs = int(min(MAX_PAIRS, allowed / self.calls - 5))
        if self.max_pairs > 0:
            self.threading = self.child.threading_profile(self.calls)

    def time_block(self) -> None:
        self.blocks.append(self.child.time(self.calls))

    def count_memory(self) -> None:
        self.memory = self.child.memory().call


def _why_not_comparable(variants: dict[int, Variant]) -> str | None:
    for side, name in enumerate(SIDES):
        if side not in variants:
            return f"the {name} revision has no such case"
        if variants[side].skipped:
            return f"skipped: {variants[side].skipped}"
    if variants[0].version != variants[1].version:
        return "its version changed, so the two workloads differ"
    if variants[0].params["threads"] > max(1, cores_allowed()):
        return "skipped: it needs more threads than this host allows"
    return None


def _interleave(sides: list[RunningCase], seconds: float) -> None:
    old, new = sides
    # Equal blocks, so that the cold start of each weighs the same on both sides.
    old.calls = new.calls = min(old.calls, new.calls)
    if old.threading.pinnable and new.threading.pinnable:
        first, second = (sides[side] for side in shuffled())
        first.attempt(lambda _: second.child.pin(first.child.pin(None)))
    # A busy host stretches the round, so that it does not shrink to a few disturbed blocks.
    deadline = time.monotonic() + MAX_STRETCH * seconds
    for done in range(max(1, min(old.max_pairs, new.max_pairs))):
        spent = sum(map(wall_less_wait, old.blocks + new.blocks))
        enough = done >= MIN_PAIRS and (spent > seconds or time.monotonic() > deadline)
        if old.error or new.error or enough:
            return
        for side in shuffled():
            sides[side].attempt(RunningCase.time_block)


def _readings(case: CaseKey, old: RunningCase, new: RunningCase) -> Iterator[PairedValue]:
    if old.blocks:
        # The level stays as a suite's run would measure it, so that it compares with a history.
        per_call = median(block.wall / block.calls for block in old.blocks)
        new_per_call = per_call * _paired_ratio(*_wall_times(old, new))
        was, now = old.workload, new.workload
        times = per_call / was.per, new_per_call / now.per
        yield PairedValue(case, "wall_time", "s", "lower", *times)
        yield PairedValue(case, "cpu_time", "s", "lower", *_cpu_times(old, new))
        if was.amount and now.amount and was.unit == now.unit and per_call:
            rates = was.amount / per_call, now.amount / new_per_call
            yield PairedValue(case, "throughput", f"{was.unit}/s", "higher", *rates)
    if old.memory is not None and new.memory is not None:
        yield PairedValue(case, "peak_memory", "B", "lower", old.memory, new.memory)


def wall_less_wait(block: Block) -> float:
    """Wall time minus the time spent waiting for a core that other processes held."""
    return max(block.wall - block.queued, min(block.cpu, block.wall))


def _wall_times(*sides: RunningCase) -> list[list[float]]:
    # The case's other threads, or its GPU, work on while it waits, and then nothing is taken off.
    helped = any(s.threading.threaded or s.variant.params["device"] == "cuda" for s in sides)
    return [[b.wall if helped else wall_less_wait(b) for b in side.blocks] for side in sides]


def _paired_ratio(old: list[float], new: list[float]) -> float:
    pairs = zip(old, new, strict=True)
    return math.exp(median(math.log(max(b, 1e-9) / max(a, 1e-9)) for a, b in pairs))


def _cpu_times(old: RunningCase, new: RunningCase) -> tuple[float, float]:
    was, now = ([b.cpu / b.calls / side.workload.per for b in side.blocks] for side in (old, new))
    if counted_in_ticks(old.blocks + new.blocks):
        return sum(was) / len(was), sum(now) / len(now)
    ratio = _paired_ratio(*([block.cpu for block in side.blocks] for side in (old, new)))
    return median(was), median(was) * ratio * old.workload.per / new.workload.per
