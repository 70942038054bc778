"""The outcome of a comparison, as the API and the pages give it."""

from typing import Literal

from msgspec import Struct

from perfdb.measure.document import Better

Verdict = Literal["pass", "regression", "inconclusive"]
RowVerdict = Literal["worse", "better", "same", "changed", "inconclusive"]
Relation = Literal["merge_base", "ancestor", "latest", "previous", "chosen"]


class Row(Struct, gc=False):
    """A series that the base or an ancestor of it measured, as did the other side.

    `change`, `low` and `high` are fractions of `before`.
    """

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
    change: float | None
    low: float | None
    high: float | None
    verdict: RowVerdict
    doubtful: bool
    accepted: bool
    reason: str
    detectable: float | None = None
    """The smallest worsening that it could have been failed for, as a fraction."""


class Unpaired(Struct, gc=False):
    """A series that only one side measured."""

    series: int
    suite: str
    environment: str
    name: str
    params: dict[str, str]
    metric: str
    unit: str
    value: float


class Failed(Struct):
    """A failure or a broken limit. It is `newly` so if the change is to blame for it."""

    suite: str
    environment: str
    name: str
    params: dict[str, str]
    metric: str | None
    error: str
    newly: bool
    accepted: bool = False
    flaky: bool = False
    """It fails now and then on the base's branch too."""


class Skipped(Struct):
    """A case that the base measured, and that the other side skipped."""

    suite: str
    environment: str
    name: str
    params: dict[str, str]
    metric: str | None
    reason: str


class Head(Struct):
    commit: str | None
    runs: list[int]


class Base(Struct):
    commit: str | None
    runs: list[int]
    relation: Relation
    description: str


class Geomean(Struct):
    """Above 1 is worse. It covers `shared` of the `total` series that either side measured."""

    ratio: float
    shared: int
    total: int


class Comparison(Struct):
    verdict: Verdict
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
    skipped: list[Skipped]
    detectable: float | None
    """That of the median row."""
    notes: list[str]
    """Sentences about the comparison as a whole."""
