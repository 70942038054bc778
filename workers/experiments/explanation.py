"""Where one row's time went: torch's ops, and the functions and lines of the project."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

from perfdb.formats.folded_stacks import Stacks
from perfdb.measure.experiments import FAILS, ExperimentRow, Explanation
from perfdb.measure.profiles import MAX_SHARE, NOTHING_GREW, ProfileDiff
from workers.experiments.pair import TargetPair, shuffled
from workers.experiments.request import CaseKey
from workers.processes.supervisor import OutOfTime
from workers.profiling.difference import Difference, Side, unchanged_scale
from workers.profiling.py_spy import NoProfile
from workers.profiling.sources import Sources
from workers.profiling.timed_calls import sample_case, sample_test
from workers.profiling.torch_ops import profile_ops
from workers.profiling.whole_commands import run_profile_command, sample_command
from workers.running.harness_process import CaseFailed, CaseSkipped
from workers.running.sampling import UNTIMED_CALLS, warm_up
from workers.subjects.target import BuildFailed

OP_PROFILES, MAX_OP_CALLS = 7, 10
# Each side is run once however long that takes, up to this many times the budget for both.
MAX_OVERRUN = 3
MIN_SAMPLES, USUAL_SAMPLES = 20, 500
# Over the square of a slowdown, the samples that show it at about five standard errors.
SAMPLES_FOR_CHANGE = 12
MAX_SLOWDOWN = 1e6


def explain(
    pair: TargetPair, row: ExperimentRow, budget: float, tell: Callable[[str], None]
) -> Explanation:
    """Takes about `budget` seconds at most. If it fails, `tell` is given the details."""
    profiler = RowProfiler(pair, row, budget)
    try:
        with pair.supervisor.limited_to(MAX_OVERRUN * budget):
            profiler.run()
        return profiler.explanation
    except NoProfile as error:
        reason, details = str(error), error.details
    except OutOfTime:
        reason, details = "profiling both sides took too long", ""
    except (BuildFailed, CaseFailed, CaseSkipped, OSError) as error:
        reason, details = "the case could not be run under the profiler", str(error)
    if details:
        tell(f"Profiling {row.label}: {details}")
    profiler.explanation.profile = profiler.empty_profile(f"There is no profile, as {reason}.")
    return profiler.explanation


def is_about_time(row: ExperimentRow) -> bool:
    return row.unit == "s" or row.unit.endswith("/s")


class RowProfiler:
    """`explanation` keeps what was found before any failure."""

    def __init__(self, pair: TargetPair, row: ExperimentRow, budget: float) -> None:
        self._pair, self._row = pair, row
        self.explanation = Explanation()
        # The rest is for ending the processes, and reading what they sampled.
        self._deadline = time.monotonic() + 0.85 * budget
        change = max(abs(_slowdown(row, row.ratio) - 1), 0.01)
        self._samples = max(USUAL_SAMPLES, math.ceil(SAMPLES_FOR_CHANGE / change**2))

    def run(self) -> None:
        pair, name = self._pair, self._row.name
        old, new = (target.config for target in pair.targets)
        if self._row.metric == FAILS:
            return
        if not new.command:
            self._harness_case(sample=is_about_time(self._row) and not new.profile)
        if new.profile:
            commands = old.profile or new.profile, new.profile
            stacks = self._repeat(
                lambda side: run_profile_command(pair, side, commands[side], name)
            )
            self._compare(self._tidy(stacks), per_call=False)
        elif new.command and is_about_time(self._row) and not self._pytest_benchmark():
            sides = self._tidy(self._repeat(lambda side: sample_command(pair, side, name)))
            self._compare([_without_runner(side) for side in sides], per_call=False)

    def empty_profile(self, note: str = "") -> ProfileDiff:
        return ProfileDiff(self._row.name, self._row.params, self._row.metric, note=note)

    def _harness_case(self, sample: bool) -> None:
        case = CaseKey.of(self._row.name, self._row.params)
        with self._pair.fresh_children() as children:
            calls, repeats, max_calls = MAX_OP_CALLS, OP_PROFILES, math.inf
            for child in children:
                found = [v for v in child.variants if CaseKey.of(v.name, v.params) == case]
                if not found:
                    return
                if limit := child.set_up(found[0]).max_calls:
                    calls, repeats, max_calls = 1, 3, min(max_calls, limit - UNTIMED_CALLS)
                    child.time(1)
                else:
                    calls = min(calls, warm_up(child.time, 0.03, 0.01))
            self.explanation.ops = profile_ops(children, calls, repeats)
            if sample:
                supervisor = self._pair.supervisor
                stacks = [
                    sample_case(child, supervisor, self._samples, self._turn_ends(side), max_calls)
                    for side, child in enumerate(children)
                ]
                self._compare(self._tidy(stacks), per_call=True)

    def _pytest_benchmark(self) -> bool:
        """Whether the row is one. pytest-benchmark names a case by its test's node id."""
        test, stacks = self._row.name, []
        for side in (0, 1) if "::" in test else ():
            found = sample_test(self._pair, side, test, self._samples, self._turn_ends(side))
            if found is None:
                return False
            stacks.append(found)
        if stacks:
            self._compare(self._tidy(stacks), per_call=True)
        return bool(stacks)

    def _turn_ends(self, side: int) -> float:
        """The old side goes first, and has half of the time that is left."""
        return self._deadline if side else (time.monotonic() + self._deadline) / 2

    def _repeat(self, run_once: Callable[[int], Stacks]) -> list[Stacks]:
        """Both sides in turns, until there are enough samples or another round would be late."""
        totals: list[Stacks] = [defaultdict(float), defaultdict(float)]
        while True:
            began = time.monotonic()
            for side in shuffled():
                for stack, count in run_once(side).items():
                    totals[side][stack] += count
            fewest = min(sum(each.values()) for each in totals)
            if fewest >= self._samples or 2 * time.monotonic() - began > self._deadline:
                return totals

    def _tidy(self, stacks: Sequence[Stacks]) -> list[Side]:
        sources = [Sources(target.root) for target in self._pair.targets]
        return [Side(own.tidy(each), own) for each, own in zip(stacks, sources, strict=True)]

    def _compare(self, sides: Sequence[Side], per_call: bool) -> None:
        (old, new), row = sides, self._row
        if min(sum(side.stacks.values()) for side in sides) < MIN_SAMPLES:
            raise NoProfile("the profiler took too few samples")
        measured = _slowdown(row, row.ratio)
        # A whole command does more than the one case, so it may slow by much less than that.
        ends = [_slowdown(row, end) for end in (row.low, row.high)] if per_call else [1, measured]
        scale = min(max(unchanged_scale(old, new) or measured, min(ends)), max(ends))
        difference = Difference(old, new, scale)
        profile = self.explanation.profile = self.empty_profile()
        profile.functions, profile.lines = difference.functions(), difference.lines()
        profile.frames = difference.frames()
        profile.note = "" if profile.functions else NOTHING_GREW
        if per_call and row.unit == "s" and row.old and 0 < row.old.value < MAX_SHARE:
            profile.seconds = row.old.value


def _slowdown(row: ExperimentRow, ratio: float | None) -> float:
    """One of the row's ratios, as new time over old time."""
    bounded = min(max(ratio or row.ratio or 1.0, 1 / MAX_SLOWDOWN), MAX_SLOWDOWN)
    return 1 / bounded if row.better == "higher" else bounded


def _without_runner(side: Side) -> Side:
    """Leaves out the time in which a tool ran no code of the project, if it ever ran any."""
    own = side.sources.own_files
    return side._replace(
        stacks={stack: n for stack, n in side.stacks.items() if stack[0].file in own} or side.stacks
    )
