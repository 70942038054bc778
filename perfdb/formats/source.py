"""A file's bytes, and the text or JSON that they hold. Each view is worked out at most once."""

import gzip
import io
import json
import re
import zlib
from functools import cached_property
from typing import Any

from perfdb.measure import limits
from perfdb.measure.codec import load_json
from perfdb.measure.errors import InvalidInput, TooLarge

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\(B")
VALUE_START = re.compile(r"\S")
# A file that is gzipped already may be gzipped again on its way to the server.
GZIP_LAYERS = 2
LINES = 2_000_000


class Source:
    def __init__(self, data: bytes) -> None:
        for _ in range(GZIP_LAYERS):
            data = _inflate(data) if data.startswith(b"\x1f\x8b") else data
        self.data = data

    @cached_property
    def text(self) -> str:
        """With Unix line ends and plain spaces, and without a terminal's colour codes."""
        from charset_normalizer import from_bytes

        if len(self.data) > limits.TEXT_BYTES:
            size = f"{limits.TEXT_BYTES // limits.MIB} MiB"
            raise TooLarge(f"larger than the limit of {size} for a file that is not JSON")
        # The threshold is off: benchmark logs are too messy for a test of how natural text is.
        decoded = from_bytes(
            self.data, cp_isolation=ENCODINGS, threshold=1e9, preemptive_behaviour=False
        ).best()
        text = COLOUR.sub("", str(decoded or "")).replace("\xa0", " ")
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        if text.count("\n") > LINES:
            raise TooLarge(f"more than the limit of {LINES:,} lines")
        return text

    @property
    def starts_like_json(self) -> bool:
        start = self.data[:4096].decode(json.detect_encoding(self.data), errors="ignore")
        return start.lstrip().startswith(("{", "["))

    @cached_property
    def parsed(self) -> Any:
        """The JSON value. Several in a row, as in JSON Lines, make one list."""
        try:
            return load_json(self.data)
        except InvalidInput as error:
            if "Extra data" not in error.reason:
                raise
        return _values_in_a_row(self.data.decode(json.detect_encoding(self.data), "surrogatepass"))


def _inflate(data: bytes) -> bytes:
    try:
        inflated = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.INFLATED_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInput(f"the gzip data is damaged or cut short: {error}") from None
    if len(inflated) > limits.INFLATED_BYTES:
        raise TooLarge(f"inflates past the limit of {limits.INFLATED_BYTES // limits.MIB} MiB")
    return inflated


def _values_in_a_row(text: str) -> list[Any]:
    decoder, end = json.JSONDecoder(), 0
    values: list[Any] = []
    while start := VALUE_START.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise InvalidInput(f"invalid JSON: {error.msg}", place) from None
        except ValueError as error:
            raise InvalidInput(f"invalid JSON: {error}") from None
        values += value if isinstance(value, list) else [value]
        if len(values) > limits.RESULTS:
            raise TooLarge(f"more than the limit of {limits.RESULTS:,} records")
    return values
