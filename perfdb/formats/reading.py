"""From bytes or files to checked run documents."""

import gzip
from collections.abc import Iterable
from pathlib import Path

from perfdb.formats import native
from perfdb.formats.options import ReadOptions
from perfdb.measure.codec import load_json
from perfdb.measure.document import RunDocument

DEFAULTS = ReadOptions()


def read_bytes(data: bytes, options: ReadOptions = DEFAULTS) -> list[RunDocument]:
    if data.startswith(b"\x1f\x8b"):
        data = gzip.decompress(data)
    return native.decode(data) or native.read(load_json(data), options)


def read_files(paths: Iterable[Path], options: ReadOptions = DEFAULTS) -> list[RunDocument]:
    return [run for path in paths for run in read_bytes(Path(path).read_bytes(), options)]
