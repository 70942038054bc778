"""The outcome of a comparison, as the service gives it and the client reads and reports it.

A CI job's client is often of another release than the service. So a new field needs a default, and
a row's verdict and a base's relation may be words that the client does not know.
"""

from collections import Counter
from datetime import datetime
from statistics import median
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from perfdb.measure.display import format_case, format_change, format_value, size_ratio
from perfdb.measure.document import Better

ROW_VERDICTS = ["worse", "inconclusive", "changed", "better", "same"]
RELATIONS = ["merge_base", "ancestor", "latest", "previous", "chosen"]
Relation = Annotated[str, Meta(extra_json_schema={"enum": RELATIONS})]
GateVerdict = Literal["pass", "regression", "inconclusive"]

WORST_FIRST: list[GateVerdict] = ["regression", "inconclusive", "pass"]
MAX_CAUSES = 3
COLUMNS = ["Benchmark", "Before", "After", "Change", "Could see", "Verdict"]


class ComparedCase(Struct, gc=False):
    suite: str
    environment: str
    name: str
    params: dict[str, str]
    metric: str | None

    @property
    def title(self) -> str:
        return f"{format_case(self.name, self.params)} {self.metric or ''}".rstrip()

    def without_values(self, outcome: str) -> list[str]:
        """The cells of a case that has nothing to compare."""
        return [self.title, "", "", "", "", outcome]


class Partner(Struct):
    """The base's series, where it differs from a row's own. `params` holds only what differs."""

    series: int | None
    environment: str
    params: dict[str, str]


class Row(ComparedCase):
    """A series that the base or an ancestor of it measured, as did the other side.

    `change`, `low` and `high` are fractions of `before`.
    """

    metric: str
    series: int
    unit: str
    better: Better | None
    before: float
    after: float
    change: float | None
    low: float | None
    high: float | None
    verdict: Annotated[str, Meta(extra_json_schema={"enum": ROW_VERDICTS})]
    doubtful: bool
    accepted: bool
    reason: str
    detectable: float | None = None
    """The smallest worsening that it could have been failed for, as a fraction."""
    proven: bool = False
    """Its verdict is that of an experiment, which measured both sides in turns."""
    acceptance_id: int | None = None
    """Null unless a person accepted it: a mute makes it `accepted` too."""
    paired_with: Partner | None = None

    def cells(self) -> list[str]:
        """One for each of the COLUMNS."""
        values = [format_value(value, self.unit) for value in (self.before, self.after)]
        change = format_change(self.before, self.after, self.unit)
        detectable = "" if self.detectable is None else f"{self.detectable:.1%}"
        marks = [word for word in ("accepted", "doubtful") if getattr(self, word)]
        return [self.title, *values, change, detectable, ", ".join([self.verdict, *marks])]


class Unpaired(ComparedCase):
    """A series that only one side measured."""

    metric: str
    series: int
    unit: str
    value: float


class Failed(ComparedCase):
    """A failure or a broken limit. It is `newly` so if the change is to blame for it."""

    error: str
    newly: bool
    accepted: bool = False
    flaky: bool = False
    """It fails now and then on the base's branch too."""
    acceptance_id: int | None = None

    @property
    def outcome(self) -> str:
        if not self.newly:
            return "flaky" if self.flaky else "failing"
        return "newly failing, accepted" if self.accepted else "newly failing"


class Skipped(ComparedCase):
    """A case that the base measured, and that the other side skipped."""

    reason: str


class Accepted(Struct):
    """Who accepted a regression of this work, when and why. `run` is where they did."""

    id: int
    run: int
    case: str
    metric: str
    actor: str
    reason: str
    created_at: datetime


class Head(Struct):
    commit: str | None
    runs: list[int]


class Base(Head):
    relation: Relation
    description: str


class Geomean(Struct):
    """Above 1 is worse. It covers `shared` of the `total` series that either side measured."""

    ratio: float
    shared: int
    total: int


class Comparison(Struct):
    verdict: GateVerdict
    reason: str
    url: str
    base: Base | None
    head: Head
    counts: dict[str, int]
    rows: list[Row]
    missing: list[Unpaired]
    new: list[Unpaired]
    failed: list[Failed]
    geomean: Geomean | None
    skipped: list[Skipped] = []
    detectable: float | None = None
    """That of the median row."""
    notes: list[str] = []
    """Sentences about the comparison as a whole."""
    proving: bool = False
    """An experiment is under way, whose rows will replace these."""
    acceptances: list[Accepted] = []

    @property
    def suites(self) -> str:
        cases = [*self.rows, *self.missing, *self.new, *self.failed, *self.skipped]
        return ", ".join(sorted({case.suite for case in cases} - {""}))

    @property
    def notable_rows(self) -> list[Row]:
        return [row for row in self.rows if row.verdict != "same" or row.doubtful]

    @property
    def proof_note(self) -> str:
        if not (proven := sum(row.proven for row in self.rows)):
            return ""
        return f"Proven side by side: {proven:,} of {len(self.rows):,} series."

    @property
    def remedy(self) -> str:
        """What would settle the doubtful rows."""
        if self.proving:
            return "The experiment that is under way"
        in_turns = self.base and not self.base.runs
        return "A larger --budget" if in_turns else "Another run of this commit"

    def summary(self) -> list[str]:
        """Sentences: why this verdict, against what, the counts, and what to do next."""
        counts = Counter(row.verdict for row in self.rows)
        counts.update(failed=len(self.failed), missing=len(self.missing), new=len(self.new))
        counts.update(skipped=len(self.skipped))
        order = dict.fromkeys([*ROW_VERDICTS, *counts])
        lines = [f"{self.reason[:1].upper()}{self.reason[1:].rstrip('.')}."]
        if self.base:
            lines.append(f"Compared with {self.base.description.rstrip('.')}.")
        if self.detectable is not None:
            lines.append(
                f"It could have seen a change of {self.detectable:.1%} in a typical series."
            )
        lines += filter(None, [self.proof_note, *self.notes])
        if len(self.head.runs) > 1:
            lines.append(f"{len(self.head.runs)} runs are taken together.")
        if listed := ", ".join(f"{counts[word]:,} {word}" for word in order if counts[word]):
            lines.append(f"Series: {listed}.")
        if mean := self.geomean:
            lines.append(
                f"Geometric mean: {mean.ratio:.3f} (above 1 is worse), "
                f"over {mean.shared:,} of {mean.total:,} series."
            )
        causes = Counter(
            row.reason for row in self.rows if row.verdict == "inconclusive" and row.reason
        )
        for cause, count in causes.most_common(MAX_CAUSES):
            lines.append(f"For {count:,} inconclusive: {cause.rstrip('.')}.")
        if doubtful := sum(row.doubtful for row in self.rows):
            lines.append(f"{self.remedy} would help settle the {doubtful:,} doubtful.")
        return lines


def overall(comparisons: list[Comparison]) -> GateVerdict:
    return min((each.verdict for each in comparisons), key=WORST_FIRST.index)


def worst_first(comparisons: list[Comparison]) -> list[Comparison]:
    return sorted(comparisons, key=lambda each: WORST_FIRST.index(each.verdict))


def as_json(comparisons: list[Comparison]) -> dict[str, Any]:
    """The overall verdict and every suite's cases; `comparisons` has the rest of each answer."""
    ordered = worst_first(comparisons)
    answers = msgspec.to_builtins(ordered)
    merged: dict[str, Any] = {"verdict": overall(comparisons), "reason": answers[0]["reason"]}
    for key in ("rows", "missing", "new", "failed", "skipped"):
        merged[key] = [item for answer in answers for item in answer.pop(key)]
    if len(ordered) > 1:
        merged["rows"].sort(key=_worse_rows_first)
    sizes = [row["detectable"] for row in merged["rows"] if row["detectable"] is not None]
    merged["detectable"] = median(sizes) if sizes else None
    merged["notes"] = [
        f"{each.suites}: {note}" if len(ordered) > 1 else note
        for each in ordered
        for note in each.notes
    ]
    return merged | {"comparisons": answers}


def _worse_rows_first(row: dict[str, Any]) -> float:
    return -size_ratio(row["before"], row["after"]) if row["verdict"] == "worse" else 0
