"""The two ends of a report, from what someone typed or from a period's name."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.db.models import Max
from django.utils import timezone

from perfdb.measure.errors import InvalidInput
from perfdb.projects.models import Project
from perfdb.results.commit_order import EPOCH, microseconds
from perfdb.results.date_spans import LENGTHS, TICK, Span, format_day, span_around
from perfdb.results.gate.side_runs import newest_runs
from perfdb.results.models import Run
from perfdb.results.places import Place, find_place, unknown_place
from perfdb.results.releases import previous_release, releases

PERIODS = {
    "this-quarter": "This quarter",
    "last-quarter": "Last quarter",
    "last-week": "Last week",
    "latest-release": "Latest release",
    "all-time": "All time",
}


@dataclass(frozen=True)
class End:
    label: str
    position: int
    """A period holds what comes after its first end's position, up to and including its last's."""
    text: str
    """What names it as an end of a report."""
    side: str
    """The same place as a side of a comparison."""
    is_date: bool = False
    branch: str = ""
    """The tracked branch that it is on, if that is known and is not the default one."""

    @property
    def time(self) -> datetime:
        return EPOCH + timedelta(microseconds=self.position)


@dataclass(frozen=True)
class Period:
    title: str
    since: End
    until: End
    name: str = ""
    """Its key in PERIODS, if it has one."""


BEGINNING = End("the beginning", -1, "date:1970-01-01", "", is_date=True)


def read_period(project: Project, period: str = "", since: str = "", until: str = "") -> Period:
    """Without `since`, a release is reported from the release before it."""
    if not (since or until):
        return replace(_named(project, period), name=period) if period else _default(project)
    if period:
        raise InvalidInput("give either a period, or since and until", "period")
    first = _place(project, since, "since") if since else None
    last = _place(project, until, "until") if until else None
    if last and not first:
        first = previous_release(releases(project), last) if last.kind != "date" else None
    return _between(project, first, last)


def end_position(project: Project, text: str, field: str) -> int:
    """The last `Run.position` of a date, a tag, a commit, a run or a branch."""
    return _end(project, _place(project, text, field), field).position


def period_of(span: Span, title: str) -> Period:
    end = min(span.end, span_around(timezone.now(), "day").end)
    return Period(title, _date(span.start, first=True), _date(end))


def week_title(week: Span) -> str:
    return f"The week of {format_day(week.start)}"


def _named(project: Project, name: str) -> Period:
    if name not in PERIODS:
        raise InvalidInput(f"{name[:40]!r} is not one of {', '.join(PERIODS)}", "period")
    if name == "all-time":
        return Period(PERIODS[name], BEGINNING, _now())
    if name == "latest-release":
        if not (listed := releases(project)):
            reason = "no release is known yet; `perfdb tag` sends the tags of a clone"
            raise InvalidInput(reason, "period")
        return _between(project, previous_release(listed, listed[-1]), listed[-1])
    which, unit = name.split("-")
    span = span_around(timezone.now() - LENGTHS[unit] * (which == "last"), unit)
    return period_of(span, _quarter_title(span) if unit == "quarter" else week_title(span))


def _default(project: Project) -> Period:
    """The quarter of the newest run, as one that has only just begun has nothing to report."""
    runs, now = newest_runs(project.tracks.filter(branch=project.main_branch)), timezone.now()
    times = [EPOCH + run.position * TICK for run in runs]
    times += [run.started_at for run in runs if not run.imported]
    span = span_around(max(times, default=now), "quarter")
    names = {"this-quarter": now, "last-quarter": now - LENGTHS["quarter"]}
    name = next((name for name, at in names.items() if span.start <= at <= span.end), "")
    return replace(period_of(span, _quarter_title(span)), name=name)


def _quarter_title(quarter: Span) -> str:
    return f"Q{(quarter.start.month + 2) // 3} {quarter.start.year}"


def _between(project: Project, first: Place | None, last: Place | None) -> Period:
    since = _end(project, first, "since") if first else BEGINNING
    until = _end(project, last, "until") if last else _now()
    if since.position > until.position:
        raise InvalidInput(f"{since.label} comes after {until.label}", "since")
    return Period(f"From {since.label} to {until.label}", since, until)


def _place(project: Project, text: str, field: str) -> Place:
    if (place := find_place(project, text, field)) is None:
        raise unknown_place(text, field)
    return place


def _end(project: Project, place: Place, field: str) -> End:
    if place.span:
        first = field == "since"
        return _date(place.span.start if first else place.span.end, first=first)
    tracked = Run.objects.filter(project=project).exclude(track__branch="")
    if place.revision:
        runs = tracked.filter(revision=place.revision)
    elif place.run:
        runs = tracked.filter(pk=place.run.pk)
    elif place.kind == "branch":
        runs = tracked.filter(track__branch=place.name, exclusion=None)
    else:
        raise InvalidInput(f"{place.label} is no point in time; give a tag or a date", field)
    # The runs of a revision that has no place in git lie where they were measured.
    last = dict(runs.values_list("track__branch").annotate(Max("position")))
    if not (last or place.revision):
        raise InvalidInput(f"{place.label} is in no tracked branch's history", field)
    position = max(last.values(), default=place.revision.position if place.revision else 0)
    branch = "" if project.main_branch in last else min(last, default="")
    return End(place.label, position, place.spelling, place.spelling, branch=branch)


def _date(moment: datetime, *, first: bool = False) -> End:
    at = moment - TICK if first else moment
    spelling = "date:%Y-%m-%d" if at == span_around(at, "day").end else "date:%Y-%m-%dT%H:%M:%SZ"
    text, side = moment.strftime(spelling), at.strftime(spelling)
    return End(format_day(moment), microseconds(at), text, side, is_date=True)


def _now() -> End:
    return replace(_date(span_around(timezone.now(), "day").end), label="today")
