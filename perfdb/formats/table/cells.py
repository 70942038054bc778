"""Numbers and dates as spreadsheets spell them. One cell can be ambiguous where its file is not."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from perfdb.formats.options import ReadOptions
from perfdb.measure.errors import InvalidInput
from perfdb.measure.times import parse_time, to_utc

BLANK = re.compile(r"|[-–—?.]+|#?n/?a|n\.a\.|null|none|nil|skip(ped)?|tbd|missing", re.IGNORECASE)
FAILED = re.compile(r"fail(ed|ure)?|error|crash(ed)?|time(d )?out|oom|dnf|#\w+(/0)?[!?]", re.I)
AMOUNT = re.compile(
    r"'?(?P<sign>[-+−]?)(?:(?P<digits>[.,]?\d(?:[\d.,'’_]|\s(?=\d{3})){0,60})"
    r"(?P<exponent>e[-+]?\d{1,3})?|(?P<word>nan|inf(?:inity)?)$)"
    r"\s{0,3}(?P<unit>(?:[^\W\d]|%|/|1/)[^\d±(),;]{0,24}?)?(?:\s{0,3}(?:±|\+/-|\(±).{1,30})?",
    re.IGNORECASE,
)
GROUPING = re.compile(r"[\s'’_]")
NUMERIC_DATE = re.compile(r"(\d{1,2})([./-])\s?(\d{1,2})\2\s?(?:\d{4}|\d\d)\b")
# From 2001 to 2065, in seconds, or in thousandths, millionths or billionths of one.
UNIX_TIME = re.compile(r"([12]\d{9})(?:[.,]\d{1,9}|\d{3}|\d{6}|\d{9})?")
SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


def is_amount(cell: str) -> bool:
    return bool(AMOUNT.fullmatch(cell)) and not NUMERIC_DATE.match(cell)


def unit_of(cell: str) -> str:
    return (found["unit"] or "").strip() if (found := AMOUNT.fullmatch(cell)) else ""


class Numbers:
    """Reads amounts with the decimal mark that the option or the file's own cells settle."""

    def __init__(self, cells: Iterable[str], separator: str, options: ReadOptions) -> None:
        self.stated = {"point": ".", "comma": ","}.get(options.decimal or "")
        matches = filter(None, map(AMOUNT.fullmatch, cells))
        self.seen = {_unambiguous_mark(found["digits"] or "") for found in matches} - {None}
        self.separator = separator

    def read(self, cell: str, place: str) -> tuple[float, str]:
        found = AMOUNT.fullmatch(cell)
        if found is None:
            raise InvalidInput(f"{cell[:60]!r} is not a number", place)
        sign = "-" if found["sign"] in ("-", "−") else ""
        if found["word"]:
            return float(sign + found["word"]), ""
        digits = GROUPING.sub("", found["digits"])
        mark = self.stated or _unambiguous_mark(found["digits"]) or self._mark(digits, cell, place)
        whole, _, fraction = digits.partition(mark)
        grouped = re.fullmatch(r"\d*|\d{1,3}([.,]\d{2,3})*[.,]\d{3}", whole)
        if not grouped or re.search(r"\D", fraction):
            raise InvalidInput(f"{cell[:60]!r} is not a number", place)
        text = f"{sign}0{re.sub('[.,]', '', whole)}.{fraction}{found['exponent'] or ''}"
        return float(text), (found["unit"] or "").strip()

    def _mark(self, digits: str, cell: str, place: str) -> str:
        if len(self.seen) == 1:
            return str(next(iter(self.seen)))
        # Semicolons come from the places where 1.234 is over a thousand.
        if digits.isdecimal() or ("." in digits and not self.seen and self.separator != ";"):
            return "."
        reason = (
            f"{cell!r} is ambiguous: its mark may separate decimals or thousands; "
            "set the option decimal to point or comma"
        )
        raise InvalidInput(reason, place)


def _unambiguous_mark(digits: str) -> str | None:
    marks = re.findall(r"[.,]", digits)
    if not marks:
        return None
    if len(marks) > 1:
        return marks[-1] if marks[0] != marks[-1] else ",."[marks[0] == ","]
    return None if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits) else marks[0]


def is_date(cell: str) -> bool:
    return bool(
        NUMERIC_DATE.match(cell)
        or re.match(r"\d{4}([./-])\d\d?\1\d\d?", cell)
        or (re.search(r"\b\d\d(\d\d)?\b", cell) and _has_month_name(cell))
    )


def is_unix_time(cell: str) -> bool:
    return bool(UNIX_TIME.fullmatch(cell))


class Dates:
    """Reads dates in the order that the option or the file's own cells settle."""

    def __init__(self, cells: Iterable[str], options: ReadOptions) -> None:
        orders = set()
        for found in filter(None, map(NUMERIC_DATE.match, cells)):
            if int(found[1]) > 12 or (found[2] == "." and int(found[3]) <= 12):
                orders.add("day-first")
            elif int(found[3]) > 12:
                orders.add("month-first")
        self.order = options.dates or (orders.pop() if len(orders) == 1 else None)

    def read(self, cell: str, place: str) -> datetime | None:
        if BLANK.fullmatch(cell):
            return None
        if re.fullmatch(r"[3-6]\d{4}([.,]\d{1,20})?", cell):
            days = float(cell.replace(",", "."))
            return SPREADSHEET_EPOCH + timedelta(seconds=round(days * 86_400))
        if unix := UNIX_TIME.fullmatch(cell):
            fraction = float(f"0.{cell[10:].lstrip('.,')}0")
            return datetime.fromtimestamp(int(unix[1]) + fraction, UTC)
        if not is_date(cell):
            return parse_time(cell, place)
        if re.match(r"\d{4}-", cell):
            with suppress(InvalidInput):
                return parse_time(cell, place)
        numeric = NUMERIC_DATE.match(cell)
        if numeric and not self.order and int(numeric[1]) != int(numeric[3]):
            reason = (
                f"{cell[:60]!r} is ambiguous: the day or the month may come first; "
                "set the option dates to day-first or month-first"
            )
            raise InvalidInput(reason, place)
        return _parse_loosely(cell, place, bool(numeric) and self.order == "day-first")


def _has_month_name(cell: str) -> bool:
    return bool(re.search(r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", cell, re.I))


def _parse_loosely(cell: str, place: str, day_first: bool) -> datetime:
    from dateutil import parser

    def zone(name: str | None, offset: int | None) -> int:
        if name and offset is None:
            reason = f"{cell[:60]!r} is ambiguous; write the zone as an offset, such as +01:00"
            raise InvalidInput(reason, place)
        return offset or 0

    try:
        # Two defaults give two answers where the cell leaves out its year, month or day.
        first, second = (
            parser.parse(cell[:100], dayfirst=day_first, tzinfos=zone, default=default)
            for default in (SPREADSHEET_EPOCH, SPREADSHEET_EPOCH.replace(1903, 1, 1))
        )
        if first == second:
            return to_utc(first)
    except (ValueError, ArithmeticError):
        pass
    raise InvalidInput(f"{cell[:60]!r} is not a date; write it like 2026-12-01T10:00:00Z", place)
