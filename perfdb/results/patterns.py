"""The patterns by which rules, owners, subscriptions and channels name series."""

import fnmatch
import re
from functools import lru_cache
from typing import NamedTuple, Protocol

from django.db.models import Q

from perfdb.measure.display import format_case
from perfdb.measure.errors import InvalidInput
from perfdb.projects.models import Project
from perfdb.results.bulk import among
from perfdb.results.history import tracked_series
from perfdb.results.models import Series

MAX_EXAMPLES = 8
# Matching is done in Python, at some microseconds a series, while someone types.
MAX_SCANNED = 20_000


class HasPattern(Protocol):
    @property
    def pattern(self) -> str: ...
    @property
    def environment(self) -> str: ...


class Pattern(NamedTuple):
    pattern: str
    environment: str = ""


class SeriesName(NamedTuple):
    suite: str
    environment: str
    name: str
    params: dict[str, str]
    metric: str

    @classmethod
    def of(cls, series: Series) -> "SeriesName":
        track = series.track
        return cls(track.suite, track.environment, series.name, series.params, series.metric)


class Matches(NamedTuple):
    total: int
    complete: bool
    """False if there may be more, as the search was cut short."""
    environments: list[str]
    examples: list[Series]
    suggestion: str = ""
    """If nothing matches, a slightly different pattern that does."""


def matches(chosen: HasPattern, series: SeriesName) -> bool:
    """Whether a pattern names a series, by `name`, `name [params]`, either with ` metric` after
    it, or any of those after `suite/`. Only `*` and `?` are special, and case is ignored."""
    if not _in_environment(chosen, series.environment):
        return False
    name, case = series.name, format_case(series.name, series.params)
    names = (name, case, f"{name} {series.metric}", f"{case} {series.metric}")
    glob = _compile(chosen.pattern)
    return any(glob.match(text) or glob.match(f"{series.suite}/{text}") for text in names)


def fits(pattern: str, text: str) -> bool:
    return bool(_compile(pattern).match(text))


def find_matches(project: Project, chosen: HasPattern) -> Matches:
    """Among the series that have a history."""
    found = _search(project, chosen)
    if found.total or not found.complete:
        return found
    text = chosen.pattern.strip()
    near = (Pattern(text + ending, chosen.environment) for ending in ("/*", "*"))
    meant = next((each.pattern for each in near if _search(project, each).total), "")
    return found._replace(suggestion=meant)


def refuse_near_miss(found: Matches) -> None:
    """A pattern may be written before its series exist, but `cast` for `cast/*` is a slip."""
    if found.suggestion:
        raise InvalidInput(f"it matches no series; did you mean {found.suggestion}", "pattern")


def _search(project: Project, chosen: HasPattern) -> Matches:
    tracks = [
        t for t in project.tracks.exclude(branch="") if _in_environment(chosen, t.environment)
    ]
    # Whatever matches holds each of the pattern's literal words, in its label or in its suite.
    word = max(re.findall(r"[a-z0-9_.=-]+", chosen.pattern.lower()), key=len, default="")
    in_suite = [track.pk for track in tracks if word in track.suite.lower()]
    likely = tracked_series(project).filter(
        among("track", [track.pk for track in tracks]),
        Q(label__contains=word) | Q(among("track", in_suite)),
        archived=False,
    )
    fields = ("track__suite", "track__environment", "name", "params", "metric")
    rows = list(likely.order_by("id").values_list("id", *fields)[:MAX_SCANNED])
    hits = [row for row in rows if matches(chosen, SeriesName(*row[1:]))]
    examples = likely.filter(pk__in=[row[0] for row in hits[:MAX_EXAMPLES]]).order_by("id")
    environments = sorted({row[2] for row in hits})
    return Matches(len(hits), len(rows) < MAX_SCANNED, environments, list(examples))


def _in_environment(chosen: HasPattern, environment: str) -> bool:
    return not chosen.environment or fits(chosen.environment, environment)


@lru_cache(maxsize=1024)
def _compile(pattern: str) -> re.Pattern[str]:
    # Brackets belong to cases' names, so they must not open a character class.
    return re.compile(fnmatch.translate(pattern.strip().replace("[", "[[]")), re.IGNORECASE)
