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
from workers.experiments.interleaved_blocks import (
    BLOCK_SECONDS,
    MAX_PAIRS,
    WARM_UP_SECONDS,
    paired_ratio,
    seconds_per_call,
    seconds_per_case,
    take_turns,
)
from workers.experiments.pair import SIDES, TargetPair, shuffled
from workers.experiments.request import (
    CaseKey,
    ComparisonRequest,
    LoneValue,
    NotCompared,
    PairedValue,
    failure_value,
)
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
            seconds = seconds_per_case(time.monotonic() - began, len(cases))
            self.facts = self.facts or [child.facts() for child in children]
            for case, variants in cases.items():
                if not all(child.alive for child in children):
                    stack.close()
                    children = stack.enter_context(self._pair.fresh_children())
                if reason := _why_not_comparable(variants):
                    yield from _one_sided(case, reason, children, variants)
                    continue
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
        yield failure_value(case, old.error, new.error)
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

    def time_block(self) -> Block | None:
        self.attempt(lambda _: self.blocks.append(self.child.time(self.calls)))
        return None if self.error else self.blocks[-1]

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


def _one_sided(
    case: CaseKey, reason: str, children: list[HarnessProcess], variants: dict[int, Variant]
) -> Iterator[PairedValue | NotCompared]:
    """A case that one side runs is still timed there, so that a new case which fails is seen."""
    runnable = [side for side, variant in variants.items() if not variant.skipped]
    lone = None
    if len(runnable) == 1:
        (side,) = runnable
        running = RunningCase(children[side], variants[side])
        with contextlib.suppress(CaseSkipped):
            running.attempt(RunningCase.make_ready)
            if block := running.time_block():
                seconds = block.wall / block.calls / running.workload.per
                lone = LoneValue(side, "s", seconds, skipped=len(variants) == 2)
            else:
                yield failure_value(case, *(("", running.error) if side else (running.error, "")))
    yield NotCompared(case, reason, lone=lone)


def _interleave(sides: list[RunningCase], seconds: float) -> None:
    old, new = sides
    # Equal blocks, so that the cold start of each weighs the same on both sides.
    old.calls = new.calls = min(old.calls, new.calls)
    if old.threading.pinnable and new.threading.pinnable:
        first, second = (sides[side] for side in shuffled())
        first.attempt(lambda _: second.child.pin(first.child.pin(None)))
    take_turns(lambda side: sides[side].time_block(), seconds, min(old.max_pairs, new.max_pairs))


def _readings(case: CaseKey, old: RunningCase, new: RunningCase) -> Iterator[PairedValue]:
    if old.blocks:
        background = any(
            side.threading.threaded or side.variant.params["device"] == "cuda"
            for side in (old, new)
        )
        per_call, new_per_call = seconds_per_call([old.blocks, new.blocks], background)
        was, now = old.workload, new.workload
        times = per_call / was.per, new_per_call / now.per
        yield PairedValue(case, "wall_time", "s", "lower", *times)
        yield PairedValue(case, "cpu_time", "s", "lower", *_cpu_times(old, new))
        if was.amount and now.amount and was.unit == now.unit and per_call:
            rates = was.amount / per_call, now.amount / new_per_call
            yield PairedValue(case, "throughput", f"{was.unit}/s", "higher", *rates)
    if old.memory is not None and new.memory is not None:
        yield PairedValue(case, "peak_memory", "B", "lower", old.memory, new.memory)


def _cpu_times(old: RunningCase, new: RunningCase) -> tuple[float, float]:
    was, now = ([b.cpu / b.calls / side.workload.per for b in side.blocks] for side in (old, new))
    if counted_in_ticks(old.blocks + new.blocks):
        return sum(was) / len(was), sum(now) / len(now)
    ratio = paired_ratio(*([block.cpu for block in side.blocks] for side in (old, new)))
    return median(was), median(was) * ratio * old.workload.per / new.workload.per
