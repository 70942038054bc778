"""Refuses unknown fields and query parameters, and values of the wrong JSON type."""

import math
from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from typing import Any, ClassVar

from rest_framework import serializers
from rest_framework.fields import Field
from rest_framework.request import Request
from rest_framework.viewsets import GenericViewSet

from perfdb.api.json_and_paging import check_length
from perfdb.measure import limits
from perfdb.measure.codec import check_text
from perfdb.measure.errors import InvalidInput
from perfdb.measure.times import parse_time
from perfdb.results.date_spans import parse_end, parse_start
from perfdb.results.run_dates import DateRange

# By kind of field: the types that it takes, and their name. DRF alone would take `true` for 1.0.
EXPECTED: list[tuple[Any, tuple[type, ...], str]] = [
    (serializers.BooleanField, (bool,), "true or false"),
    ((serializers.IntegerField, serializers.FloatField), (int, float), "a number"),
    ((serializers.CharField, serializers.ChoiceField, serializers.DateTimeField), (str,), "text"),
    ((serializers.ListField, serializers.ListSerializer), (list,), "a list"),
    ((serializers.Serializer, serializers.DictField), (dict,), "an object"),
]
ACTIONS_WITHOUT_FIELDS = ("destroy", "run", "cancel", "test", "secret", "retry", "skip")


def refuse_unknown(
    given: Iterable[str], known: Collection[str], what: str, place: str = ""
) -> None:
    for name in given:
        if name not in known:
            takes = ", ".join(known) or "none"
            field = f"{place}.{name[:60]}".lstrip(".")
            raise InvalidInput(f"there is no such {what}; this takes {takes}", field)


def text_filter(lookup: str | None = None, help_text: str | None = None) -> serializers.CharField:
    """An optional query parameter. `lookup` is the model field, if that has another name."""
    options: dict[str, Any] = {"source": lookup, "help_text": help_text}
    return serializers.CharField(required=False, allow_blank=True, **options)


class TimeField(serializers.DateTimeField):
    """By default it takes what uploads take for a time."""

    def __init__(self, parse: Callable[[str, str], datetime] = parse_time, **options: Any) -> None:
        super().__init__(**options)
        self.parse = parse

    def to_internal_value(self, value: Any) -> datetime:
        return self.parse(value, self.field_name or "")


class PeriodFilter(serializers.Serializer[Any]):
    """By the time of the commit or, where that is not known, of the measurement."""

    since = TimeField(
        parse_start, required=False, help_text="A date or a time of commit, in UTC by default."
    )
    until = TimeField(parse_end, required=False, help_text="Likewise. A date includes its day.")


def pop_period(query: dict[str, Any]) -> DateRange:
    return DateRange(query.pop("since", None), query.pop("until", None))


def check_types(field: Field[Any, Any, Any, Any], value: Any, place: str = "") -> None:
    """Nulls and missing fields are left to the serializer."""
    for kind, types, name in EXPECTED:
        if isinstance(field, kind) and type(value) not in types and not (place and value is None):
            raise InvalidInput(f"must be {name}", place or "body")
    if isinstance(value, float) and not math.isfinite(value):
        raise InvalidInput("must be a finite number", place)
    if isinstance(field, serializers.Serializer) and value:
        refuse_unknown(value, field.fields, "field", place)
        for name, inner in field.fields.items():
            if name in value and not inner.read_only:
                check_types(inner, value[name], f"{place}.{name}".lstrip("."))
    elif isinstance(field, serializers.ListField | serializers.ListSerializer) and field.child:
        for index, item in enumerate(value or ()):
            check_types(field.child, item, f"{place}[{index}]")


class StrictViewSet(GenericViewSet[Any]):
    queries: ClassVar[dict[str, type[serializers.Serializer[Any]]]] = {}
    """Each action's query parameters. They are checked, and documented in the schema."""
    takes_runs: ClassVar[set[str]] = set()
    """The actions that receive runs. Their bodies may be large, and their extras are tolerated."""
    http_method_names = ["get", "head", "post", "patch", "delete"]
    query: dict[str, Any]
    """The parameters that were given, by `source`."""

    def initial(self, request: Request, *args: Any, **options: Any) -> None:
        super().initial(request, *args, **options)
        large = self.action in self.takes_runs
        check_length(request, limits.BODY_BYTES if large else limits.REQUEST_BYTES)
        check_text(dict(request.query_params))
        if large or not self.action:
            return
        query = self.queries.get(self.action, serializers.Serializer)(data=request.query_params)
        paging = ["cursor", "limit"] if self.action in ("list", "changes") else []
        refuse_unknown(request.query_params, [*query.fields, *paging], "query parameter")
        query.is_valid(raise_exception=True)
        self.query = {name: value for name, value in query.validated_data.items() if value != ""}
        if self.action in ACTIONS_WITHOUT_FIELDS and request.data:
            check_types(serializers.Serializer(), request.data)

    def filter_queryset(self, rows: Any) -> Any:
        return rows.filter(**self.query) if self.action == "list" else rows

    def get_serializer(self, *args: Any, **options: Any) -> serializers.BaseSerializer[Any]:
        serializer = super().get_serializer(*args, **options)
        if "data" in options:
            check_types(serializer, options["data"])
        return serializer
