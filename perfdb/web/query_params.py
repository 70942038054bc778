"""Reading a view's state from its address, and cutting long tables into pages."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, QueryDict

from perfdb.measure.errors import InvalidInput
from perfdb.results.date_spans import parse_end, parse_start
from perfdb.results.run_dates import DateRange

PAGE_SIZE = 50
MAX_PAGE = 1_000_000
MAX_TEXT_CHARS = 2_000
MAX_REPEATS = 1_000


def text(request: HttpRequest, name: str) -> str:
    value = request.GET.get(name, "").strip()
    if len(value) > MAX_TEXT_CHARS:
        raise InvalidInput(f"it is longer than {MAX_TEXT_CHARS:,} characters", name)
    return value


def choice(request: HttpRequest, name: str, options: Collection[str]) -> str:
    """The first option is the default."""
    value = text(request, name).lower() or next(iter(options))
    if value not in options:
        listed = ", ".join(option for option in options if option)
        raise InvalidInput(f"{value[:40]!r} is not one of {listed}", name)
    return value


def numbers(data: QueryDict, name: str) -> list[int]:
    """Every value of a parameter that holds ids or counts, without repeats."""
    given = list(dict.fromkeys(value.strip() for value in data.getlist(name) if value.strip()))
    for value in given:
        if not re.fullmatch(r"[0-9]{1,18}", value):
            raise InvalidInput(f"{value[:40]!r} is not a whole number", name)
    return [int(value) for value in given[:MAX_REPEATS]]


def date_range(request: HttpRequest) -> DateRange:
    since, until = text(request, "since"), text(request, "until")
    return DateRange(
        parse_start(since, "since") if since else None, parse_end(until, "until") if until else None
    )


def filter_by(request: HttpRequest, rows: QuerySet[Any], **fields: str) -> QuerySet[Any]:
    """Filtered by each of these parameters that is given, on the field that it names."""
    given = {field: text(request, name) for name, field in fields.items()}
    return rows.filter(**{field: value for field, value in given.items() if value})


def paginate(
    request: HttpRequest,
    rows: Sequence[Any] | QuerySet[Any],
    size: int = PAGE_SIZE,
    name: str = "page",
) -> Page[Any]:
    """A page past the end gives the last one, as lists shrink while people work through them."""
    page = Paginator(rows, size).get_page(max([1, *numbers(request.GET, name)]))
    page.parameter = name  # type: ignore[attr-defined]
    return page


def open_ended_page(request: HttpRequest, first: Callable[[int], list[Any]]) -> Page[Any]:
    """For a table so long that counting it would cost more than the rest of the page.

    `first` gives the table's first rows, as many as are asked for.
    """
    end = min(max([1, *numbers(request.GET, "page")]), MAX_PAGE) * PAGE_SIZE
    page = paginate(request, first(end + 1))
    page.uncounted = page.has_next()  # type: ignore[attr-defined]
    return page


class NewestPage(NamedTuple):
    rows: list[Any]
    older: int | None
    """The id that the next page begins below."""


def newest(request: HttpRequest, rows: QuerySet[Any], size: int = PAGE_SIZE) -> NewestPage:
    """A page of a table that grows without end, and so is never counted."""
    for below in numbers(request.GET, "below")[:1]:
        rows = rows.filter(pk__lt=below)
    found = list(rows.order_by("-pk")[: size + 1])
    return NewestPage(found[:size], found[size - 1].pk if len(found) > size else None)
