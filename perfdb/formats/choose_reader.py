"""Which reader a file belongs to. A file is recognised first and read second, so that a broken
file of a known format gets that format's own error."""

import re
from typing import Any

from perfdb.formats.decoding import Source
from perfdb.formats.options import ReadOptions
from perfdb.formats.readers import (
    DOCUMENT_READERS,
    JSON_READERS,
    LOG_READERS,
    TABLE_READERS,
    Reader,
    tensorflow,
)
from perfdb.formats.unknown_files import refuse_binary, unknown_json, unknown_text
from perfdb.measure import limits
from perfdb.measure.document import RunDocument
from perfdb.measure.errors import InvalidInput, TooLarge
from perfdb.measure.limit_checks import check_count, check_result_count
from perfdb.measure.partial_runs import merge_partial_runs

# The tags of fields 1, 2 and 9, of which a binary message with entries starts with one.
TENSORFLOW_TAGS = (b"\x0a", b"\x12", b"\x4a")
CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x1a]")
# As asv's `[ 0.00%]` does.
LOG_START = re.compile(rb"\s{0,99}\[ {1,9}\d[\d.]{0,9}%?\]")
BEFORE_JSON = re.compile(r"(?:```|//|/\*).{0,500}\n\s{0,99}[{\[]")

Read = tuple[str, list[RunDocument]]
"""The format's name and the file's runs."""


def read_source(source: Source, options: ReadOptions) -> Read:
    wanted = options.file_format
    refuse_binary(source.data)
    if wanted in (None, "tensorflow") and (runs := _read_binary(source.data, options)):
        return "tensorflow", runs
    json_readers, documents, logs, tables = (
        [reader for reader in readers if wanted in (None, reader.file_format)]
        for readers in (JSON_READERS, DOCUMENT_READERS, LOG_READERS, TABLE_READERS)
    )
    if json_readers and (source.starts_like_json or not documents + logs + tables):
        return _read_json(source, options, json_readers, logs)
    text = source.text
    for reader in documents:
        if reader.recognises(text):
            return reader.file_format, reader.read(text, options)
    if found := _read_log(text, options, logs):
        return found
    if BEFORE_JSON.match(text):
        raise InvalidInput("JSON cannot follow a comment or a code fence; remove it", "line 1")
    for reader in tables:
        if reader.recognises(text):
            return reader.file_format, reader.read(text, options)
    for reader in (documents + logs + tables)[:1] if wanted else ():
        return reader.file_format, reader.read(text, options)
    raise unknown_text(text)


def _read_json(
    source: Source, options: ReadOptions, readers: list[Reader], logs: list[Reader]
) -> Read:
    try:
        data = source.parsed
    except TooLarge:
        raise
    except InvalidInput:
        # A log may start with a bracket, and Google Benchmark's JSON is not always valid.
        if found := _read_as_log(source, options, logs):
            return found
        if LOG_START.match(source.data):
            raise unknown_text(source.text) from None
        raise
    _check_listed(data)
    for reader in readers:
        if reader.file_format != "perfdb" and (runs := _read_documents(reader, data, options)):
            return reader.file_format, runs
    # The events of Go and libtest are JSON lines.
    if found := _read_as_log(source, options, logs[:2]):
        return found
    for reader in readers[-1:]:
        if options.file_format or reader.recognises(data):
            return reader.file_format, reader.read(data, options)
    raise unknown_json(data)


def _read_documents(reader: Reader, data: Any, options: ReadOptions) -> list[RunDocument]:
    """One document, or the several that appending to a file leaves."""
    if reader.recognises(data):
        return reader.read(data, options)
    if not (isinstance(data, list) and data and isinstance(data[0], dict)):
        return []
    if not reader.recognises(data[0]):
        return []
    check_count(len(data), limits.RUNS, "documents")
    runs = []
    for index, document in enumerate(data):
        if not reader.recognises(document):
            raise InvalidInput(
                f"is not {reader.file_format}, as the first document is", f"[{index}]"
            )
        runs += reader.read(document, options)
    return merge_partial_runs(runs)


def _read_as_log(source: Source, options: ReadOptions, readers: list[Reader]) -> Read | None:
    if len(source.data) > limits.TEXT_BYTES or not readers:
        return None
    return _read_log(source.text, options, readers)


def _read_log(text: str, options: ReadOptions, readers: list[Reader]) -> Read | None:
    if not (found := [reader for reader in readers if reader.recognises(text)]):
        return None
    runs = [run for reader in found for run in reader.read(text, options)]
    check_count(len(runs), limits.RUNS, "runs")
    # `cargo test` in the same log has no results, which is no reason for a run of its own.
    runs = [run for run in runs if run.entries] or runs[:1]
    return found[0].file_format, merge_partial_runs(runs)


def _read_binary(data: bytes, options: ReadOptions) -> list[RunDocument]:
    """Nothing for text, which may start with the same bytes: one of them is a line end."""
    if not data.startswith(TENSORFLOW_TAGS):
        return []
    binary = CONTROL_BYTES.search(data)
    if binary:
        tensorflow().check_size(data)
    runs = tensorflow().read_binary(data, options) if len(data) <= limits.PROTOBUF_BYTES else []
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
