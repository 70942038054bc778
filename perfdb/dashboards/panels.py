"""What a panel asks for, and the time range and environment that a page shows it in."""

from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from django.utils import timezone
from msgspec import Struct

from perfdb.measure.display import short_commit
from perfdb.results.commit_order import microseconds
from perfdb.results.date_spans import TICK

KINDS = {"history": "History", "scaling": "Scaling", "grid": "Grid"}
SCALES = ("auto", "linear", "log")
MAX_PANELS = 48
MAX_TITLE_CHARS = 200
MAX_SEARCH_CHARS = 2_000
MAX_DAYS = 36_500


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

    @property
    def baseline_label(self) -> str:
        return short_commit(self.baseline)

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
        end = microseconds(datetime.combine(self.until, time.max, UTC)) if self.until else None
        if self.since:
            return microseconds(datetime.combine(self.since, time.min, UTC)), end
        if self.days:
            return (end or microseconds(timezone.now())) - timedelta(self.days) // TICK, end
        return None, end
