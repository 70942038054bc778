"""Moments in time, as programs and git write them."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from perfdb.measure.errors import InvalidInput

# A "+" that was not escaped in a URL arrives as a space; git's %ci puts a space before the sign.
LOOSE_OFFSET = re.compile(r"(\d:\d\d(?:\.\d+)?) +([+-]?)(\d\d:?\d\d)$")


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
        return to_utc(parsedate_to_datetime(text))
    except (ValueError, OverflowError):
        raise InvalidInput(
            f"{text[:60]!r} is not a time; write it like 2026-12-01T10:00:00Z", field
        ) from None
