"""perfdb's own run document, or a list of them."""

import re
from typing import Any

import msgspec

from perfdb.formats.options import ReadOptions
from perfdb.measure import limits
from perfdb.measure.codec import check_storable, to_document
from perfdb.measure.document import RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.limit_checks import check_entries, check_json
from perfdb.measure.times import to_utc

DECODER: msgspec.json.Decoder[Any] = msgspec.json.Decoder(RunDocument | list[RunDocument])


class Outline(msgspec.Struct):
    """A document whose entries are only counted."""

    entries: list[msgspec.Raw]


def decode(data: bytes) -> list[RunDocument] | None:
    """Well-formed documents in one pass, or None. `read` takes the rest, and explains refusals."""
    try:
        if re.match(rb"\s*[{\[]", data):
            _check_size(data)
        decoded = DECODER.decode(data)
        documents = decoded if isinstance(decoded, list) else [decoded]
        for document in documents:
            document.started_at = document.started_at and to_utc(document.started_at)
            if document.commit and document.commit.time:
                document.commit.time = to_utc(document.commit.time)
    except (msgspec.DecodeError, RecursionError, UnicodeError, OverflowError):
        return None
    # The decoder has refused unpaired surrogates, and JSON has one way to write a NUL.
    has_nul = b"\\u0000" in data
    for index, document in enumerate(documents):
        check_storable(document, f"[{index}]" if documents is decoded else "", text=has_nul)
    return documents or None


def _check_size(data: bytes) -> None:
    check_json(data)
    if data.count(b"{") > limits.ENTRIES:
        outlines: Any = msgspec.json.decode(data, type=Outline | list[Outline])
        check_entries([o.entries for o in (outlines if isinstance(outlines, list) else [outlines])])


def recognises(data: Any) -> bool:
    """True also of broken documents, which `read` then refuses by naming the field."""
    first = data[0] if isinstance(data, list) and data else data
    if not isinstance(first, dict):
        return isinstance(first, list) and not first
    return not first or any(key in first for key in RunDocument.__struct_fields__)


def read(data: Any, options: ReadOptions) -> list[RunDocument]:
    runs = data if isinstance(data, list) else [data]
    check_entries([run.get("entries") for run in runs if isinstance(run, dict)])
    if not isinstance(data, list):
        return [to_document(data)]
    if not data:
        raise InvalidInput("the list is empty, so it holds no run")
    return [to_document(item, f"[{index}]") for index, item in enumerate(data)]
