"""Which reader a file belongs to. A file is recognised first and read second, so that a broken
file of a known format gets that format's own error."""

import re
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from perfdb.formats import (
    action_benchmark,
    asv,
    bencher,
    cargo,
    go,
    google_benchmark,
    google_csv,
    hyperfine,
    jmh,
    native,
    pyperf,
    pytest_benchmark,
    pytorch,
)
from perfdb.formats.decoding import Source
from perfdb.formats.options import CHOICES, ReadOptions
from perfdb.formats.table import layouts, sheet
from perfdb.measure import limits
from perfdb.measure.document import RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.limit_checks import check_result_count

TENSORFLOW_TEXT = re.compile(
    r"^[ \t]*(?:(?:entry|entries|machine_configuration) *:?\s?[{<]|target: *\")", re.MULTILINE
)
# The tags of fields 1, 2 and 9, of which a binary message with entries starts with one.
TENSORFLOW_TAGS = (b"\x0a", b"\x12", b"\x4a")
CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x1a]")
BEFORE_JSON = re.compile(r"(?:```|//|/\*).{0,500}\n\s{0,99}[{\[]")
KNOWN = f"perfdb reads {', '.join(CHOICES['file_format'][1:])} and its own run documents"


class Reader(NamedTuple):
    file_format: str
    recognises: Callable[[Any], object]
    read: Callable[[Any, ReadOptions], list[RunDocument]]


def _tensorflow() -> ModuleType:
    """Protobuf is imported only for the files that need it."""
    from perfdb.formats.tensorflow import messages

    return messages


def _is_tensorflow_json(data: Any) -> bool:
    if not isinstance(data, dict):
        return False
    entries = data.get("entries")
    return (
        isinstance(data.get("entry"), list)
        or (isinstance(entries, dict) and "entry" in entries)
        or (entries in ({}, None) and bool({"target", "machineConfiguration"} & data.keys()))
    )


JSON_READERS = [
    Reader("tensorflow", _is_tensorflow_json, lambda *given: _tensorflow().read_json(*given)),
    Reader("asv", asv.recognises, asv.read),
    Reader("pytest-benchmark", pytest_benchmark.recognises, pytest_benchmark.read),
    Reader("pyperf", pyperf.recognises, pyperf.read),
    Reader("google-benchmark", google_benchmark.recognises, google_benchmark.read),
    Reader("hyperfine", hyperfine.recognises, hyperfine.read),
    Reader("jmh", jmh.recognises, jmh.read),
    Reader("pytorch-v3", pytorch.recognises, pytorch.read),
    Reader("github-action-benchmark", action_benchmark.recognises, action_benchmark.read),
    # These two have no marker key, so they come last.
    Reader("bencher-bmf", bencher.recognises, bencher.read),
    Reader("perfdb", native.recognises, native.read),
]
TEXT_READERS = [
    Reader("github-action-benchmark", action_benchmark.SCRIPT.search, action_benchmark.read_script),
    Reader("tensorflow", TENSORFLOW_TEXT.search, lambda *given: _tensorflow().read_text(*given)),
    Reader("go", go.recognises, go.read),
    Reader("cargo-bench", cargo.recognises, cargo.read),
    Reader("google-benchmark", google_csv.recognises, google_csv.read),
    Reader("csv", sheet.find_headers, layouts.read),
]


def read_source(source: Source, options: ReadOptions) -> tuple[str, list[RunDocument]]:
    """The format's name and the file's runs."""
    wanted = options.file_format
    if wanted in (None, "tensorflow") and (runs := _read_binary(source.data, options)):
        return "tensorflow", runs
    refusal = None
    text_readers = [reader for reader in TEXT_READERS if wanted in (None, reader.file_format)]
    json_readers = [reader for reader in JSON_READERS if wanted in (None, reader.file_format)]
    if json_readers and (source.starts_like_json or not text_readers):
        try:
            data = source.parsed
        except InvalidInput as error:
            refusal = error
        else:
            _check_listed(data)
            for reader in json_readers:
                if wanted or reader.recognises(data):
                    return reader.file_format, reader.read(data, options)
            refusal = _unknown_json(data)
        if len(source.data) > limits.TEXT_BYTES:
            raise refusal
        # Go's events are JSON lines, and a log may start with a bracket.
        text_readers = [each for each in text_readers if each.file_format in ("go", "cargo-bench")]
    if not refusal and BEFORE_JSON.match(source.text):
        raise InvalidInput("JSON cannot follow a comment or a code fence; remove it", "line 1")
    for reader in text_readers:
        if wanted or reader.recognises(source.text):
            return reader.file_format, reader.read(source.text, options)
    raise refusal or _unknown_text(source.data)


def _read_binary(data: bytes, options: ReadOptions) -> list[RunDocument]:
    """Nothing for text, which may start with the same bytes: one of them is a line end."""
    if not data.startswith(TENSORFLOW_TAGS):
        return []
    binary = CONTROL_BYTES.search(data)
    if binary:
        _tensorflow().check_size(data)
    runs = _tensorflow().read_binary(data, options) if len(data) <= limits.PROTOBUF_BYTES else []
    if binary and not runs:
        raise InvalidInput(
            "binary data, but not a whole TensorFlow TestResults or BenchmarkEntries message with "
            "a named entry; it may be cut short"
        )
    return runs


def _check_listed(data: Any) -> None:
    """Every tool lists its results at the top of its file, or one level down."""
    for part in data.values() if isinstance(data, dict) else [data]:
        check_result_count(len(part) if isinstance(part, list) else 0)


def _unknown_json(data: Any) -> InvalidInput:
    if asv.is_companion(data):
        return InvalidInput(asv.COMPANION_ALONE)
    if isinstance(data, dict):
        reason = f"a run document needs this field, and no other format was recognised; {KNOWN}"
        return InvalidInput(reason, "entries")
    return InvalidInput(f"the format of this JSON list is not recognised; {KNOWN}")


def _unknown_text(data: bytes) -> InvalidInput:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return InvalidInput("this is a workbook or a zip archive; save it as CSV, or unpack it")
    if data.startswith(b"--") and b"form-data" in data[:500]:
        return InvalidInput("this is a form; send the file itself, with curl --data-binary @FILE")
    return InvalidInput(
        f"the format is not recognised; {KNOWN}. A CSV needs a header row with a column such as "
        "name, value, commit or date"
    )
