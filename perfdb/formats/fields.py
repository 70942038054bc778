"""Fields that many tools write alike: loose numbers, times, parameters and machine facts."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, TypeVar

from perfdb.measure.codec import convert
from perfdb.measure.document import Entry, FormerCase, Metric, Scalar
from perfdb.measure.errors import InvalidInput
from perfdb.measure.times import parse_time

T = TypeVar("T")

# Windows paths that were written into JSON unescaped: `out\bench.exe` holds a backspace.
UNESCAPED = str.maketrans({"\b": "/b", "\f": "/f", "\n": "/n", "\r": "/r", "\t": "/t", "\\": "/"})
BUILD_SUFFIX = re.compile(r"(?:[-_](?=[a-f]*\d)[0-9a-f]{7,40}|-v?\d+(?:\.\d+){1,3})$")


def convert_lax(data: Any, kind: type[T], place: str = "") -> T:
    """Parsed JSON as a record. Scripts that rewrite these files turn 12 into 12.0 or "12"."""
    return convert(data, kind, place, strict=False)


def number(value: float | str, field: str) -> float:
    """A number that a tool may have quoted."""
    try:
        return float(value)
    except ValueError:
        raise InvalidInput(f"{str(value)[:60]!r} is not a number", field) from None


def to_datetime(value: float | str | None, field: str) -> datetime | None:
    """A time given as text, or as Unix seconds or milliseconds."""
    if not value:
        return None
    if isinstance(value, str):
        return parse_time(value, field)
    try:
        # As seconds, 1e11 is in the year 5138; as milliseconds, in 1973.
        return datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)
    except (ValueError, OverflowError, OSError):
        raise InvalidInput(f"{value!r} is not a time", field) from None


def non_empty(**values: Any) -> dict[str, Any]:
    """The keyword arguments that are not None or empty."""
    return {key: value for key, value in values.items() if value not in (None, "", [], {})}


def as_params(values: Mapping[str, Any]) -> dict[str, Scalar | list[Scalar]]:
    """Values of any JSON type as params. Nested ones become text."""
    return {
        key: json.dumps(value, sort_keys=True) if isinstance(value, dict | list) else value
        for key, value in values.items()
    }


def first_item(data: Any) -> dict[str, Any]:
    """The first record of a list, by which a list of records is recognised."""
    return data[0] if isinstance(data, list) and data and isinstance(data[0], dict) else {}


def number_duplicates(entries: Iterable[Entry]) -> None:
    """Keep apart different benchmarks that share a name, which would be pooled as repeats."""
    seen: Counter[tuple[str, str]] = Counter()
    for entry in entries:
        key = (entry.name, repr(sorted(entry.params.items())))
        seen[key] += 1
        if seen[key] > 1:
            entry.params = {**entry.params, "occurrence": seen[key]}


def to_sampled_metric(name: str, samples: list[float], unit: str = "") -> Metric:
    """A metric of one value, or of several repeats."""
    if len(samples) == 1:
        return Metric(name, samples[0], unit)
    return Metric(name, unit=unit, samples=samples)


def add_params(entry: Entry, **params: Any) -> None:
    """Name a case more exactly. What is stored without these params continues with them."""
    if added := non_empty(**params):
        entry.renamed_from = [FormerCase(entry.name, entry.params), *entry.renamed_from]
        entry.params = entry.params | added


def program_name(path: object) -> str:
    """An executable without its folder, or the hash or version that changes with each build."""
    name = str(path or "")[-500:].translate(UNESCAPED).rpartition("/")[2].strip()
    return BUILD_SUFFIX.sub("", re.sub(r"(?i)\.exe$", "", name))
