"""A report, as the API gives it and as its page, Markdown and email read it."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from perfdb.measure.display import format_case, format_change, format_value
from perfdb.measure.document import Better

Direction = Literal["better", "worse"]


class ReportEnd(Struct):
    label: str
    time: datetime | None


class SeriesMove(Struct):
    """A series' fitted level before and after. `ratio` is above 1 where it became worse."""

    series: int
    suite: str
    environment: str
    name: str
    params: dict[str, str]
    metric: str
    unit: str
    better: Better | None
    before: float
    after: float
    ratio: float

    @property
    def title(self) -> str:
        return f"{format_case(self.name, self.params)} {self.metric}"

    @property
    def size_text(self) -> str:
        return format_change(self.before, self.after, self.unit)

    @property
    def label(self) -> str:
        return " → ".join(format_value(value, self.unit) for value in (self.before, self.after))


class Handling(Struct):
    """What was done about a regression. `actor` is empty where perfdb itself closed the alert."""

    id: int
    url: str
    state: str
    actor: str
    reason: str
    assignee: str | None
    link: str

    @property
    def label(self) -> str:
        return self.state.replace("_", " ").capitalize()


class Step(Struct):
    """The series that moved one way at one commit, or somewhere after `last_good` up to it."""

    verdict: Direction
    commit: str
    last_good: str | None
    """Null if the commit itself is the cause. Equal to `commit` if the environment is."""
    run: int
    time: datetime
    message: str
    author: str
    series_count: int
    ratio: float
    """The geometric mean over its series."""
    changes: list[SeriesMove]
    """The largest."""
    alert: Handling | None = None
    fixes: list[int] = []
    """The alerts whose regressions it undid."""

    @property
    def others(self) -> int:
        return self.series_count - 1


class Totals(Struct):
    """From the start of the period to its end. In `ratio`, an unchanged series counts as 1."""

    suite: str
    environment: str
    series: int
    better: int
    worse: int
    ratio: float

    @property
    def size_text(self) -> str:
        return describe_ratio(self.ratio)


class Report(Struct):
    title: str
    url: str
    branch: str
    since: ReportEnd
    until: ReportEnd
    runs: int
    totals: Totals
    suites: list[Totals]
    improvements: list[Step]
    regressions: list[Step]
    moves: list[SeriesMove]
    """The series that ended the period at another level, the largest move first."""

    @property
    def unresolved(self) -> int:
        states = [step.alert.state for step in self.regressions if step.alert]
        return sum(state in ("open", "acknowledged") for state in states)

    @property
    def summary(self) -> str:
        totals = self.totals
        if not totals.series:
            return "Nothing that can get better or worse was measured in this period."
        if not (totals.better or totals.worse):
            return f"No lasting change was detected in {totals.series:,} series."
        return (
            f"Of {totals.series:,} series, {totals.better:,} got better and {totals.worse:,} got "
            f"worse. Their geometric mean is {totals.size_text}."
        )


def describe_ratio(ratio: float) -> str:
    """`4.2% better`, or `3.1× worse`."""
    size, word = max(ratio, 1 / ratio), "worse" if ratio > 1 else "better"
    if size < 1.0005:
        return "unchanged"
    if size >= 2:
        return f"{size:,.{1 if size < 100 else 0}f}× {word}"
    return f"{abs(ratio - 1):.1%} {word}"
