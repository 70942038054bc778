"""An experiment's spec and results. Jobs store them as JSON, so their keys never change."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from perfdb.measure.display import format_case, format_change, format_value
from perfdb.measure.document import Better, Commit
from perfdb.measure.job_specs import Device, Size, Subject
from perfdb.measure.profiles import ProfileDiff

Goal = Literal["confirm", "bisect", "explain"]
ExperimentVerdict = Literal["worse", "better", "same", "inconclusive"]
# The bounds also keep NaN out.
Number = Annotated[float, Meta(ge=-1e300, le=1e300)]

FULL_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# A failure is measured like any metric: 1 in a round in which the case fails, else 0.
FAILS = "fails"
NO_DIRECTION = "it changed, but neither direction is known to be better"


class TargetSeries(Struct, frozen=True):
    """One metric of one case. `step` is the log ratio that its history showed, if any."""

    name: str
    params: dict[str, str]
    metric: str
    step: Number | None = None


class SlowdownInterval(Struct, frozen=True):
    """A relative change and its confidence interval. Positive is worse."""

    size: Number
    low: Number
    high: Number


class Percentiles(Struct, frozen=True):
    """One side's median over the rounds, with its 10th and 90th percentiles."""

    value: Number
    low: Number
    high: Number


class ExperimentRow(Struct):
    """One metric, side by side. The ratio is new/old, and there is none to a zero or a failure.

    A metric that only one side measured has that side's level, and no rounds."""

    name: str
    params: dict[str, str]
    metric: str
    verdict: ExperimentVerdict
    reason: str
    unit: str = ""
    better: Better | None = None
    rounds: int = 0
    old: Percentiles | None = None
    new: Percentiles | None = None
    ratio: Number | None = None
    low: Number | None = None
    high: Number | None = None
    slowdown: SlowdownInterval | None = field(default=None, name="harm")
    error: str = ""
    """For the metric `fails`, the first line of the failure."""
    skipped: bool = False
    """Only the old side has a value, as the new one skips the case."""

    @property
    def label(self) -> str:
        return f"{format_case(self.name, self.params)} {self.metric}"

    @property
    def change(self) -> str:
        """`1.052× (1.041 to 1.063)`, or what can be said where there is no ratio."""
        if self.old is None or self.new is None:
            return "not measured"
        if self.metric == FAILS:
            sides = [n for n, level in (("old", self.old), ("new", self.new)) if level.high]
            return f"fails at the {' and the '.join(sides)} revision" if sides else "does not fail"
        if self.ratio is None:
            return format_change(self.old.value, self.new.value, self.unit)
        if self.low is None or self.high is None:
            return f"{self.ratio:.3f}×"
        return f"{self.ratio:.3f}× ({self.low:.3f} to {self.high:.3f})"


class BisectionStep(Struct):
    """One comparison of a bisection. It has no row if a side could not be built."""

    old: str
    new: str
    purpose: Literal["prove", "place"]
    row: ExperimentRow | None
    attempt: int = 0


class Bisection(Struct):
    """`commits` are the suspects, oldest first, and `row` compares the range's ends."""

    outcome: Literal["commit", "range", "not_reproduced"]
    commits: list[Commit]
    reason: str
    row: ExperimentRow | None = None


class OpChange(Struct):
    """A torch op's calls and self time in seconds, per iteration, on both sides."""

    op: str
    old_count: Number
    new_count: Number
    old_time: Number
    new_time: Number
    source: str | None = None

    def cells(self) -> dict[str, str]:
        calls = f"{self.old_count:.4g} → {self.new_count:.4g}"
        time = f"{format_value(self.old_time, 's')} → {format_value(self.new_time, 's')}"
        return {"op": self.op, "calls": calls, "time": time, "source": self.source or ""}


class Explanation(Struct):
    """Where one row's time went."""

    ops: list[OpChange] = []
    profile: ProfileDiff | None = None


class Finding(Struct, omit_defaults=True):
    """`problem` says why nothing could be measured, and is safe to show in public."""

    rows: list[ExperimentRow] = []
    bisection: Bisection | None = None
    ops: list[OpChange] = []
    suite_rows: list[ExperimentRow] = []
    """The whole suite, at the culprit against its parent."""
    problem: str = ""
    profile: ProfileDiff | None = None


class ExperimentSpec(Struct, omit_defaults=True):
    """Compare the revisions `old` and `new` of a subject.

    A commit is built only if it is on one of `branches` (glob patterns) or at the subject's own
    ref, or if `approved` says that an admin asked for `new`. A release comes from `old_subject`
    or `subject`, and must turn out to be the revision that is named.
    """

    goal: Goal
    suite: str
    subject: Subject
    old: str
    new: str
    target_series: list[TargetSeries] = field(name="focus")
    old_subject: Subject | None = None
    size: Size = "smoke"
    device: Device = "cpu"
    branches: list[str] = []
    approved: bool = False
    budget: float = 180.0
    """Seconds of measuring for one comparison."""
    timeout: float = 3600.0
    command: str = ""
    """With `build`, it stands in for the suite's table in perfdb.toml."""
    build: str = ""


class ClaimedExperiment(Struct):
    """An alert that a CI job has taken up. `steps` are those of earlier attempts."""

    id: int
    spec: ExperimentSpec
    steps: list[BisectionStep] = []
