"""Moments in time, as programs and git write them."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from perfdb.measure.errors import InvalidInput

# A "+" that was not escaped in a URL arrives as a space; git's %ci puts a space before the sign.
LOOSE_OFFSET = re.compile(r"(\d:\d\d(?:\.\d+)?) +([+-]?)(\d\d:?\d\d)$")
# The parser of mail dates passes over a word after the time that it does not know, such as PM or
# CET, and over an offset with a colon. Either would be taken for UTC.
UNREAD_ZONE = re.compile(r":\d\d( +\d{4})? *([a-z]|[+-]\d\d:)", re.IGNORECASE)


def to_utc(moment: datetime) -> datetime:
    """The same moment in UTC. A time without a zone is UTC already."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def parse_time(text: str, field: str) -> datetime:
    """Read ISO 8601, RFC 2822 or Unix seconds or milliseconds."""
    text = text.strip()
    try:
        if re.fullmatch(r"\d{9,10}(\.\d+)?", text):
            return datetime.fromtimestamp(float(text), UTC)
        if re.fullmatch(r"\d{13}", text):
            return datetime.fromtimestamp(int(text) / 1000, UTC)
        if re.match(r"\d{4}-?\d\d", text):
            text = LOOSE_OFFSET.sub(lambda found: found[1] + (found[2] or "+") + found[3], text)
            return to_utc(datetime.fromisoformat(text.upper()))
        moment = parsedate_to_datetime(text)
        if moment.tzinfo is None and UNREAD_ZONE.search(text):
            raise ValueError
        return to_utc(moment)
    except (ValueError, OverflowError):
        reason = f"{text[:60]!r} is not a time; write it like 2026-12-01T10:00:00Z"
        raise InvalidInput(reason, field) from None
