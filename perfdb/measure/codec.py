"""Run documents from and to JSON, with errors that name the field."""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

from perfdb.measure import limits
from perfdb.measure.document import RunDocument
from perfdb.measure.errors import InvalidInput, TooLarge
from perfdb.measure.limit_checks import check_json
from perfdb.measure.times import parse_time

T = TypeVar("T")

NON_FINITE = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE)
NUMBER_FIELDS = ("wall_time", "cpu_time", "throughput", "value", "min_value", "max_value")
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
TOO_DEEP = f"nested more than {limits.NESTING} levels deep"


def load_json(text: str | bytes) -> Any:
    """Parse JSON, allowing the bare NaN and Infinity that benchmark tools write."""
    check_json(text)
    try:
        return json.loads(text)
    except RecursionError:
        raise InvalidInput(f"invalid JSON: {TOO_DEEP}") from None
    except ValueError as error:
        raise invalid_json(error) from None


def invalid_json(error: ValueError) -> InvalidInput:
    if not isinstance(error, json.JSONDecodeError):
        return InvalidInput(f"invalid JSON: {error}")
    return InvalidInput(f"invalid JSON: {error.msg}", f"line {error.lineno}, column {error.colno}")


def convert(data: Any, kind: type[T], prefix: str = "", *, strict: bool = True) -> T:
    """Check parsed JSON against a typed record."""
    try:
        return msgspec.convert(data, kind, strict=strict)
    except msgspec.ValidationError as error:
        reason, _, place = str(error).partition(" - at `")
        field = prefix + place.rpartition("$")[2].rstrip("`")
        if missing := re.fullmatch(r"Object missing required field `(.+)`", reason):
            reason, field = "this field is required", f"{field}.{missing[1]}"
        raise InvalidInput(reason[0].lower() + reason[1:], field.lstrip(".")) from None
    except UnicodeError:
        raise InvalidInput("text holds an unpaired surrogate", prefix) from None


def to_document(data: Any, prefix: str = "") -> RunDocument:
    """A checked run document from parsed JSON. `prefix` is its place in a list, such as `[2]`."""
    if isinstance(data, dict):
        _read_time(data, "started_at", prefix)
        if isinstance(data.get("commit"), dict):
            _read_time(data["commit"], "time", f"{prefix}.commit")
    # msgspec's lax mode would refuse Go's "+Inf", and take a number for a time.
    _normalize_numbers(data, "entries")
    document = convert(data, RunDocument, prefix)
    check_storable(document, prefix)
    return document


def check_storable(document: RunDocument, prefix: str = "", *, text: bool = True) -> None:
    """Refuse what the field types let through: deep nesting, and text that no database takes."""
    free_form = [("system", document.system)] + [
        (f"entries[{index}].extras", entry.extras)
        for index, entry in enumerate(document.entries)
        if entry.extras
    ]
    for field, value in free_form:
        if _too_deep(value, limits.NESTING):
            raise InvalidInput(TOO_DEEP, f"{prefix}.{field}".lstrip("."))
    if text:
        check_text(document, prefix)
    if len(msgspec.json.encode(document.system)) > limits.SYSTEM_BYTES:
        raise TooLarge(f"larger than the limit of {limits.SYSTEM_BYTES:,} bytes", "system")


def check_text(data: Any, prefix: str = "") -> None:
    """Refuse text, anywhere in `data`, that a database would not take."""
    try:
        suspect = b"\\u0000" in msgspec.json.encode(data)
    except UnicodeError:
        suspect = True
    except RecursionError:
        raise InvalidInput(TOO_DEEP, prefix) from None
    for field, text in _texts(data, prefix) if suspect else ():
        if UNSTORABLE.search(text):
            place = UNSTORABLE.sub("?", field).lstrip(".")
            raise InvalidInput("text holds a NUL character or an unpaired surrogate", place)


def dump_json(documents: RunDocument | list[RunDocument]) -> bytes:
    """JSON that `to_document` reads back unchanged, NaN included."""
    return json.dumps(msgspec.to_builtins(documents), separators=(",", ":")).encode()


def _read_time(record: dict[str, Any], key: str, prefix: str) -> None:
    if isinstance(record.get(key), str):
        record[key] = parse_time(record[key], f"{prefix}.{key}".lstrip("."))


def _normalize_numbers(parent: Any, key: str) -> None:
    records = parent.get(key) if isinstance(parent, dict) else None
    for record in records if isinstance(records, list) else ():
        if not isinstance(record, dict):
            continue
        record.update({name: _unquote(record[name]) for name in NUMBER_FIELDS if name in record})
        # Programs with one type of number write 200 as 200.0.
        if isinstance(iters := record.get("iters"), float) and iters.is_integer():
            record["iters"] = int(iters)
        if isinstance(record.get("samples"), list):
            record["samples"] = [_unquote(sample) for sample in record["samples"]]
        if key == "entries":
            _normalize_numbers(record, "metrics")


def _unquote(value: Any) -> Any:
    return float(value) if isinstance(value, str) and NON_FINITE.fullmatch(value) else value


def _too_deep(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_too_deep(child, levels - 1) for child in children)


def _texts(value: Any, field: str, depth: int = 0) -> Iterator[tuple[str, str]]:
    if depth > 2 * limits.NESTING:
        raise InvalidInput(TOO_DEEP)
    if isinstance(value, str):
        yield field, value
    elif isinstance(value, msgspec.Struct):
        yield from _texts(msgspec.structs.asdict(value), field, depth)
    elif isinstance(value, dict):
        for key, child in value.items():
            yield field, key
            yield from _texts(child, f"{field}.{key}", depth + 1)
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from _texts(child, f"{field}[{index}]", depth + 1)
