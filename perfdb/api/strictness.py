"""Holds request bodies to the JSON types in the schema. DRF alone would take `true` for 1.0."""

import math
from typing import Any

from rest_framework import serializers
from rest_framework.fields import Field
from rest_framework.generics import GenericAPIView

from perfdb.measure.errors import InvalidInput

# By kind of field: the types that it takes, and their name.
EXPECTED: list[tuple[Any, tuple[type, ...], str]] = [
    (serializers.BooleanField, (bool,), "true or false"),
    ((serializers.IntegerField, serializers.FloatField), (int, float), "a number"),
    ((serializers.CharField, serializers.ChoiceField, serializers.DateTimeField), (str,), "text"),
    ((serializers.ListField, serializers.ListSerializer), (list,), "a list"),
    ((serializers.Serializer, serializers.DictField), (dict,), "an object"),
]


def check_types(field: Field[Any, Any, Any, Any], value: Any, place: str = "") -> None:
    """Nulls and missing fields are left to the serializer."""
    for kind, types, name in EXPECTED:
        if isinstance(field, kind) and type(value) not in types and not (place and value is None):
            raise InvalidInput(f"must be {name}", place or "body")
    if isinstance(value, float) and not math.isfinite(value):
        raise InvalidInput("must be a finite number", place)
    if isinstance(field, serializers.Serializer) and value:
        for name, inner in field.fields.items():
            if name in value and not inner.read_only:
                check_types(inner, value[name], f"{place}.{name}".lstrip("."))
    elif isinstance(field, serializers.ListField | serializers.ListSerializer) and field.child:
        for index, item in enumerate(value or ()):
            check_types(field.child, item, f"{place}[{index}]")


class StrictTypes(GenericAPIView[Any]):
    def get_serializer(self, *args: Any, **options: Any) -> serializers.BaseSerializer[Any]:
        serializer = super().get_serializer(*args, **options)
        if "data" in options:
            check_types(serializer, options["data"])
        return serializer
