"""Narrows a regression down to a commit, which must then be worse than its parent side by side.

The search follows one line of descent, so that every commit on it holds all of the good one. If it
ends at a merge, it goes on along the branch that was merged.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Literal

from msgspec.structs import replace

from perfdb.measure.display import short_commit
from perfdb.measure.errors import InvalidInput
from perfdb.measure.experiments import (
    Bisection,
    BisectionStep,
    ExperimentRow,
    SlowdownInterval,
    TargetSeries,
)
from workers.experiments.request import ComparisonRequest
from workers.experiments.revisions import Revisions
from workers.processes.supervisor import OutOfTime
from workers.subjects.ancestry import Ancestry
from workers.subjects.target import BuildFailed

# A commit that explains less of the whole change than this is not the culprit.
MIN_SHARE = 0.25
SEARCHES = 2

GoodOrBad = Literal["good", "bad"]


class Bisector:
    """`steps` are comparisons made before, which are not repeated; `on_step` gets each new one."""

    def __init__(
        self,
        revisions: Revisions,
        ancestry: Ancestry,
        target_series: TargetSeries,
        budget: float,
        steps: Sequence[BisectionStep] = (),
        on_step: Callable[[BisectionStep], None] = lambda step: None,
    ) -> None:
        self._revisions, self._ancestry = revisions, ancestry
        self._series, self._budget, self._on_step = target_series, budget, on_step
        self._steps = {(s.old, s.new, s.purpose, s.attempt): s for s in steps}
        self._total_slowdown = 0.0

    def run(self, good: str, bad: str) -> Bisection:
        start = fork_point(self._ancestry, good, bad)
        row = self._prove(start, bad)
        if row is None:
            raise BuildFailed(f"{short_commit(start)} or {short_commit(bad)} does not build")
        if row.verdict != "worse" or row.slowdown is None:
            return Bisection("not_reproduced", [], f"the ends are {_describe_row(row)}", row)
        self._total_slowdown = row.slowdown.size
        self._series = replace(self._series, step=min(self._total_slowdown, 1.0))
        self._remember_range(start, bad, row)
        try:
            return self._narrow(start, bad, row)
        except OutOfTime:
            return self._proven

    def _remember_range(self, good: str, bad: str, row: ExperimentRow) -> None:
        """Save the narrowest confirmed range now, since git cannot run after the time limit."""
        self._proven = self._range(good, bad, row, "the time ran out")

    def _narrow(self, good: str, bad: str, row: ExperimentRow) -> Bisection:
        """The two ends have been compared, and `row` says that `bad` is worse."""
        line = self._ancestry.line(good, bad)
        attempts = [0] * len(line)
        for attempt in range(SEARCHES):
            size = row.slowdown.size if row.slowdown else self._total_slowdown
            first, last = self._search(line, attempts, size)
            ends = (line[first], line[last])
            proof = row if ends == (good, bad) else self._prove(*ends, attempt)
            if proof and self._explains(proof):
                self._remember_range(*ends, proof)
                if last - first > 1:
                    reason = "the commits before the last do not build, or could not be told apart"
                    return self._range(*ends, proof, reason)
                return self._blame(*ends, proof)
            # One of the two was put on the wrong side, or the change is gradual.
            attempts[first] = attempts[last] = attempt + 1
        return self._range(good, bad, row, "no one commit is clearly worse than its parent")

    def _search(self, line: list[str], attempts: list[int], size: float) -> tuple[int, int]:
        first, last = 0, len(line) - 1
        skipped: set[int] = set()
        while (middle := _next_to_try(first, last, skipped)) is not None:
            side = self._place(line[0], line[middle], size, attempts[middle])
            if side is None:
                skipped.add(middle)
            else:
                first, last = (middle, last) if side == "good" else (first, middle)
        return first, last

    def _blame(self, parent: str, commit: str, row: ExperimentRow) -> Bisection:
        doubt = False
        for tip in self._ancestry.merged_by(parent, commit):
            fork = self._ancestry.merge_base(parent, tip)
            proof = self._prove(fork, tip) if fork else None
            if fork and proof and self._explains(proof):
                self._remember_range(fork, tip, proof)
                return self._narrow(fork, tip, proof)
            doubt |= proof is None or proof.verdict == "inconclusive"
        if doubt:
            return self._range(parent, commit, row, "the merged branch could not be judged alone")
        culprit = self._ancestry.describe(commit)
        return Bisection("commit", [culprit], "it is worse than its parent", row)

    def _range(self, good: str, bad: str, row: ExperimentRow, reason: str) -> Bisection:
        commits = self._ancestry.between(good, bad)
        return Bisection("commit" if len(commits) == 1 else "range", commits, reason, row)

    def _explains(self, row: ExperimentRow) -> bool:
        least = MIN_SHARE * min(self._total_slowdown, 1.0)
        return row.verdict == "worse" and row.slowdown is not None and row.slowdown.size >= least

    def _prove(self, old: str, new: str, attempt: int = 0) -> ExperimentRow | None:
        request = ComparisonRequest([self._series], budget=self._budget)
        return self._compare(BisectionStep(old, new, "prove", None, attempt), request)

    def _place(self, good: str, commit: str, size: float, attempt: int) -> GoodOrBad | None:
        request = ComparisonRequest(
            [replace(self._series, step=size / 2)],
            budget=self._budget,
            stop_early=lambda rows: bool(_side(rows[0].slowdown, size)),
        )
        row = self._compare(BisectionStep(good, commit, "place", None, attempt), request)
        return _side(row.slowdown, size) if row else None

    def _compare(self, step: BisectionStep, request: ComparisonRequest) -> ExperimentRow | None:
        key = (step.old, step.new, step.purpose, step.attempt)
        if key not in self._steps:
            try:
                (step.row,) = self._revisions.compare(step.old, step.new, request).rows
            except BuildFailed:
                if not self._total_slowdown:
                    raise
            self._steps[key] = step
            self._on_step(step)
        return self._steps[key].row


def fork_point(ancestry: Ancestry, good: str, bad: str) -> str:
    """`good` itself or, as in `git bisect`, where the two parted."""
    fork = ancestry.merge_base(good, bad)
    if fork is None:
        raise InvalidInput("the two commits have no history in common")
    if fork == bad != good:
        raise InvalidInput("the bad commit comes before the good one; are they swapped?")
    return fork


def _side(slowdown: SlowdownInterval | None, size: float) -> GoodOrBad | None:
    """Good or bad, whichever is nearer, once the interval rules the other out."""
    if slowdown is None:
        return None
    if slowdown.size > size / 2:
        return "bad" if slowdown.low > size / 5 else None
    return "good" if slowdown.high < size * 4 / 5 else None


def _next_to_try(first: int, last: int, skipped: set[int]) -> int | None:
    """The middle of the longest stretch not yet tried: broken commits come in runs."""
    runs = itertools.groupby(range(first + 1, last), key=skipped.__contains__)
    longest = max((list(run) for is_skipped, run in runs if not is_skipped), key=len, default=None)
    return longest[len(longest) // 2] if longest else None


def _describe_row(row: ExperimentRow) -> str:
    return f"{'the same' if row.verdict == 'same' else row.verdict}: {row.change}, {row.reason}"
