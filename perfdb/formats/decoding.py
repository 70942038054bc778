"""Unzips a file's bytes, and decodes them as text or JSON, each at most once."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from perfdb.formats.logs import without_ci_prefixes
from perfdb.measure import limits
from perfdb.measure.codec import invalid_json
from perfdb.measure.errors import InvalidInput, TooLarge
from perfdb.measure.limit_checks import check_bytes, check_count, check_json

# Java's spellings of NUL and of surrogates. ftfy copies the rest of the file for each one.
MODIFIED_UTF_8 = re.compile(rb"\xc0\x80|\xed[\xa0-\xbf]")
COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\(B")
# No format is a list of words or numbers, and a title or a log may start as "[nightly]",
# "[--- add ---]" and a printed list of Python objects do.
JSON_START = re.compile(r"\s*(\{|\[(?![\w<-]))")
VALUE_START = re.compile(r"\S")
# A file that is gzipped already may be gzipped again on its way to the server.
GZIP_LAYERS = 2
LINES = 2_000_000


class Source:
    def __init__(self, data: bytes) -> None:
        for _ in range(GZIP_LAYERS):
            data = _inflate(data) if data.startswith(b"\x1f\x8b") else data
        if not data or data.isspace():
            raise InvalidInput("the file is empty")
        self.data = data

    @cached_property
    def decoded(self) -> str:
        from ftfy import guess_bytes

        is_8_bit = json.detect_encoding(self.data).startswith("utf-8")
        if is_8_bit and any(islice(MODIFIED_UTF_8.finditer(self.data), 100, None)):
            raise InvalidInput("this is not valid UTF-8 text")
        # Not a statistical detector: those read a short file's "μs" as "Î¼s", or "ñ" as "ń".
        try:
            return guess_bytes(self.data)[0].removeprefix("\ufeff")
        except UnicodeDecodeError:
            raise InvalidInput("the UTF-16 text is damaged or cut short") from None

    @cached_property
    def text(self) -> str:
        """With Unix line ends and plain spaces, and without colour codes or a CI log's times."""
        check_bytes(len(self.data), limits.TEXT_BYTES, " for a file that is not JSON")
        text = COLOUR.sub("", self.decoded).replace("\xa0", " ")
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        check_count(text.count("\n"), LINES, "lines")
        return without_ci_prefixes(text)

    @property
    def starts_like_json(self) -> bool:
        """By its start alone, as a file past a limit must be refused before it is decoded."""
        head = self.data[:4096]
        return bool(JSON_START.match(head.decode(json.detect_encoding(head), "replace")))

    @cached_property
    def parsed(self) -> Any:
        """The JSON value. Several in a row, as in JSON Lines, make one list."""
        check_json(self.data)
        values = list(islice(_json_values(self.decoded), limits.RESULTS + 1))
        if len(values) == 1:
            return values[0]
        records = [each for v in values for each in (v if isinstance(v, list) else [v])]
        check_count(max(len(values), len(records)), limits.RESULTS, "records")
        return records


def _inflate(data: bytes) -> bytes:
    try:
        inflated = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.INFLATED_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInput(f"the gzip data is damaged or cut short: {error}") from None
    if len(inflated) > limits.INFLATED_BYTES:
        raise TooLarge(f"inflates past the limit of {limits.INFLATED_BYTES // limits.MIB} MiB")
    return inflated


def _json_values(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(), 0
    while start := VALUE_START.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except ValueError as error:
            raise invalid_json(error) from None
        yield value
