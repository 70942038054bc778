"""The export file: gzipped JSON Lines.

The first line names the format and its version. After it, an object starts a section, and each
array that follows holds a few of that section's items. The sections are `people`, the `ids` of
each table, the `rows` of each table, and `end`. Columns go by name, so a later release reads this
one's files, and gives its own new columns their defaults. Blobs are in base64.
"""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby
from typing import IO, Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from perfdb.jobs.models import Credential
from perfdb.maintenance.models import RetentionProgress
from perfdb.maintenance.project_tables import ModelType, project_tables
from perfdb.measure import limits
from perfdb.measure.errors import InvalidInput
from perfdb.results.models import SeriesIdCache

FORMAT = "perfdb-export"
VERSION = 1
MAX_LINE_BYTES = 4 * limits.BODY_BYTES
NOT_AN_EXPORT = "this is not a perfdb export"

# Credentials are secret. After an import, the first uploads and sweeps find the others again.
NOT_EXPORTED: set[ModelType] = {Credential, SeriesIdCache, RetentionProgress}

Id = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Time = Annotated[datetime, Meta(tz=True)]


class ExportHeader(Struct):
    format: str
    version: int
    project: str = ""
    release: str = ""
    exported_at: datetime | None = None


class Section(Struct, omit_defaults=True):
    section: Literal["people", "ids", "rows", "end"]
    table: str = ""
    columns: list[str] = []


class Person(Struct):
    id: Id
    username: Annotated[str, Meta(min_length=1, max_length=150)]
    email: str
    first_name: str
    last_name: str
    is_active: bool
    date_joined: Time
    password: str | None = None


def exported_tables() -> list[ModelType]:
    return [table for table in project_tables() if table not in NOT_EXPORTED]


def write_lines(lines: Iterable[Any]) -> Iterator[bytes]:
    # The quickest level: samples are most of the file, and no level shrinks them much.
    packer, encoder = zlib.compressobj(1, wbits=16 + zlib.MAX_WBITS), msgspec.json.Encoder()
    for line in lines:
        if packed := packer.compress(encoder.encode(line) + b"\n"):
            yield packed
    yield packer.flush()


class ExportReader:
    """Raises InvalidInput wherever the file turns out to be damaged, or to stop before its end."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = gzip.GzipFile(fileobj=file, mode="rb")
        try:
            self.header = msgspec.json.decode(self.file.readline(10_000), type=ExportHeader)
        except (OSError, EOFError, zlib.error, ValueError):
            reason = f"{NOT_AN_EXPORT}, which is gzipped as export_project wrote it"
            raise InvalidInput(reason) from None
        if self.header.format != FORMAT:
            raise InvalidInput(NOT_AN_EXPORT)
        if self.header.version > VERSION:
            raise InvalidInput(f"perfdb {self.header.release} wrote this; upgrade to import it")

    def sections(self) -> Iterator[tuple[Section, Iterator[bytes]]]:
        ended = False
        for section, lines in groupby(self._lines(), key=lambda pair: pair[0]):
            if ended:
                raise InvalidInput("there is more after the end of the export")
            ended = section.section == "end"
            yield section, (line for _, line in lines if line)
        if not ended:
            raise InvalidInput("the export is cut short")

    def _lines(self) -> Iterator[tuple[Section, bytes]]:
        section = None
        try:
            while line := self.file.readline(MAX_LINE_BYTES):
                if section is None or line.startswith(b"{"):
                    section, line = msgspec.json.decode(line, type=Section), b""
                yield section, line
        except (OSError, EOFError, zlib.error) as error:
            raise InvalidInput(f"the export is damaged or cut short: {error}") from None
