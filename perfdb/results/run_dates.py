"""Narrows runs, or what refers to them, to a period."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from django.db.models import F, QuerySet
from django.db.models.functions import Coalesce

from perfdb.measure.errors import InvalidInput

Rows = TypeVar("Rows", bound=QuerySet[Any])

DATED_BY = ("commit", "measurement")


@dataclass(frozen=True)
class DateRange:
    """Both ends are included."""

    since: datetime | None = None
    until: datetime | None = None

    def __post_init__(self) -> None:
        if self.since and self.until and self.until < self.since:
            raise InvalidInput("it is earlier than `since`", "until")

    def narrow(self, rows: Rows, path: str = "", by: str = "commit") -> Rows:
        """`path` leads from the rows to their run. A run whose commit has no time is dated by its
        measurement."""
        bounds = {"run_date__gte": self.since, "run_date__lte": self.until}
        if not (given := {lookup: moment for lookup, moment in bounds.items() if moment}):
            return rows
        measured = F(f"{path}started_at")
        date = Coalesce(f"{path}revision__time", measured) if by == "commit" else measured
        return rows.alias(run_date=date).filter(**given)
