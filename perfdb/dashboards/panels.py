"""What a panel asks for, and the time range and environment that a page shows it in."""

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from django.utils import timezone
from msgspec import Struct

KINDS = {"history": "History", "scaling": "Scaling", "grid": "Grid"}
SCALES = ("auto", "linear", "log")
MAX_PANELS = 48
MAX_TITLE_CHARS = 200
MAX_SEARCH_CHARS = 2_000
MAX_DAYS = 36_500
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)


class Search(NamedTuple):
    q: str
    suite: str
    name: str
    metric: str
    params: tuple[str, ...]
    environment: str
    branch: str


class Panel(Struct, frozen=True, omit_defaults=True):
    kind: str
    id: int = 0
    """Unique in its dashboard, and kept when the panel is changed or moved."""
    title: str = ""

    q: str = ""
    suite: str = ""
    name: str = ""
    metric: str = ""
    params: tuple[str, ...] = ()
    environment: str = ""
    branch: str = ""

    geomean: bool = False
    relative: bool = False
    heat_map: bool = False
    x: str = ""
    y: str = ""
    scale: str = "auto"
    baseline: str = ""
    """A date, a commit or a tag: what values are relative to, or compared with."""

    def search(self, environment: str) -> Search:
        """A panel that names an environment keeps it, whichever the page shows."""
        where = (self.environment or environment, self.branch)
        return Search(self.q, self.suite, self.name, self.metric, self.params, *where)


class View(NamedTuple):
    """Dates are those of commits, where they are known, and both ends are included."""

    environment: str = ""
    days: int | None = None
    since: date | None = None
    until: date | None = None

    def positions(self) -> tuple[int | None, int | None]:
        """The first and the last `Run.position` in the range."""
        end = end_of(self.until) if self.until else None
        if self.since:
            return position_of(datetime.combine(self.since, time.min, UTC)), end
        if self.days:
            return (end or position_of(timezone.now())) - timedelta(self.days) // MICROSECOND, end
        return None, end


def position_of(moment: datetime) -> int:
    return (moment - EPOCH) // MICROSECOND


def end_of(day: date) -> int:
    return position_of(datetime.combine(day, time.max, UTC))


def as_date(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if re.fullmatch(r"\d{4}-\d\d-\d\d", text) else None
    except ValueError:
        return None
