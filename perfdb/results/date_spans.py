"""Dates as people type them. Each is a span of time in UTC: a day, a month, or one moment."""

import re
from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple

from dateutil import parser
from dateutil.relativedelta import relativedelta
from django.utils import timezone

from perfdb.measure.errors import InvalidInput
from perfdb.measure.times import parse_time, to_utc

TICK = timedelta(microseconds=1)
LENGTHS = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "quarter": relativedelta(months=3),
    "year": relativedelta(years=1),
}
UNIT = f"({'|'.join(LENGTHS)})"
SYNONYMS = {"today": "this day", "now": "this day", "yesterday": "last day"}
YEAR = r"(?:19[7-9]\d|2[01]\d\d)"
MONTH = r"(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
# dateutil reads nearly any number as a date, so it is given only text that looks like one.
LIKE_A_DATE = re.compile(rf"{YEAR}([-/.]\d|\d{{4}}$)|\d\d?[-/.]\d\d?[-/.]{YEAR}|.*{MONTH}")
MAX_CHARS = 60


class Span(NamedTuple):
    start: datetime
    end: datetime
    """The last moment in it."""


def read_span(text: str, now: datetime, field: str) -> Span | None:
    """None if the text is no date."""
    words = " ".join(text.lower().split())
    words = SYNONYMS.get(words, words)
    try:
        span = len(words) <= MAX_CHARS and (_relative(words, now) or _absolute(words, now, field))
    except (ValueError, OverflowError):
        return None
    return span if span and 1970 <= span.start.year < 2200 else None


def parse_start(text: str, field: str) -> datetime:
    return _span(text, field).start


def parse_end(text: str, field: str) -> datetime:
    """A date alone includes the whole of its day, and a month all its days."""
    return _span(text, field).end


def _span(text: str, field: str) -> Span:
    """Also takes what an upload takes for a time, such as seconds since 1970."""
    if span := read_span(text, timezone.now(), field):
        return span
    moment = parse_time(text, field)
    is_date = re.fullmatch(r"\d{4}-?\d\d-?\d\d", text.strip())
    return Span(moment, datetime.combine(moment.date(), time.max, UTC) if is_date else moment)


def span_around(moment: datetime, unit: str) -> Span:
    """The day, week, month, quarter or year that holds the moment. A week begins on Monday."""
    day = moment.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    start = {
        "day": day,
        "week": day - timedelta(days=day.weekday()),
        "month": day.replace(day=1),
        "quarter": day.replace(month=day.month - (day.month - 1) % 3, day=1),
        "year": day.replace(month=1, day=1),
    }[unit]
    return Span(start, start + LENGTHS[unit] - TICK)


def format_day(moment: datetime) -> str:
    return f"{moment.day} {moment:%b %Y}"


def _relative(words: str, now: datetime) -> Span | None:
    if found := re.fullmatch(rf"(this|last)[ -]{UNIT}", words):
        return span_around(now - LENGTHS[found[2]] if found[1] == "last" else now, found[2])
    if found := re.fullmatch(rf"(\d{{1,4}}|an?|one)[ .]?{UNIT}s?[ .]ago", words):
        count = int(found[1]) if found[1].isdecimal() else 1
        return span_around(now - LENGTHS[found[2]] * count, "day")
    return None


def _absolute(words: str, now: datetime, field: str) -> Span | None:
    if found := re.fullmatch(rf"(?:({YEAR})[ -]?)?q([1-4])(?:[ -]({YEAR}))?", words):
        year = found[1] or found[3]
        start = datetime(int(year or now.year), int(found[2]) * 3 - 2, 1, tzinfo=UTC)
        return span_around(start - LENGTHS["year"] * (not year and start > now), "quarter")
    if ":" in words:
        try:
            moment = parse_time(words, field)
            return Span(moment, moment)
        except InvalidInput:
            pass
    if not LIKE_A_DATE.match(words):
        return None
    span = _parse(words, now.year)
    if not re.search(YEAR, words) and span.start > now:
        return _parse(words, now.year - 1)
    if re.match(r"\d\d?[-/.]\d", words) and (other := _parse(words, now.year, True)) != span:
        choices = f"{span.start:%Y-%m-%d} or {other.start:%Y-%m-%d}"
        raise InvalidInput(f"{words!r} may mean {choices}; write one of those", field)
    return span


def _parse(words: str, year: int, day_first: bool = False) -> Span:
    """What the text leaves out is filled in twice: with its least and with its greatest value."""
    defaults = span_around(datetime(year, 1, 1, tzinfo=UTC), "year")
    start, end = (
        parser.parse(words.upper(), default=each, dayfirst=day_first, tzinfos=_offset)
        for each in defaults
    )
    return Span(to_utc(start), to_utc(end))


def _offset(zone: str | None, seconds: int | None) -> int:
    """dateutil would take a zone that it does not know for UTC."""
    if zone and seconds is None:
        raise ValueError(zone)
    return seconds or 0
