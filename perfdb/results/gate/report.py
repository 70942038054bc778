"""The outcome of a comparison, as the API and the pages give it."""

from typing import Literal

from msgspec import Struct

from perfdb.measure.document import Better

Verdict = Literal["pass", "regression", "inconclusive"]
RowVerdict = Literal["worse", "better", "same", "changed", "inconclusive"]
Relation = Literal["merge_base", "ancestor", "latest", "previous", "chosen"]


class Row(Struct, gc=False):
    """A series that both sides measured. `change`, `low` and `high` are fractions of `before`."""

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
    """A failure or a broken limit. It is `newly` so if the base measured it without one."""

    suite: str
    environment: str
    name: str
    params: dict[str, str]
    metric: str | None
    error: str
    newly: bool
    accepted: bool = False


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
