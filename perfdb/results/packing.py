"""The stored forms of samples, a run's values and its entries' notes. All are little-endian."""

import json
import struct
import zlib
from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from perfdb.measure.document import Entry

Blob = bytes | bytearray | memoryview
Floats = NDArray[np.float64]
Ids = NDArray[np.int32]

MAX_FLOAT32 = float(np.finfo("<f4").max)

_encode = msgspec.json.Encoder().encode


def hash_key(*parts: object) -> int:
    """A signed 64-bit hash. Two of a million series in one track collide once in 37 million."""
    return hash_keys([parts])[0]


def hash_keys(many: Iterable[tuple[object, ...]]) -> Sequence[int]:
    digests = [blake2b(parts, digest_size=8).digest() for parts in map(_encode, many)]
    return struct.unpack(f"<{len(digests)}q", b"".join(digests))


def case_key(name: str, params: Mapping[str, str]) -> int:
    return hash_key(name, params)


def pack_floats(numbers: Sequence[float]) -> bytes:
    return struct.pack(f"<{len(numbers)}d", *numbers)


def unpack_floats(stored: Blob | None) -> Floats:
    return np.frombuffer(stored or b"", "<f8")


def pack_values(values: Mapping[int, float]) -> dict[str, bytes]:
    """The fields of `RunValues`, from values by series id."""
    ids = sorted(values)
    numbers = pack_floats([values[series_id] for series_id in ids])
    return {"series_ids": pack_ids(ids), "numbers": numbers}


def unpack_values(series_ids: Blob, numbers: Blob) -> dict[int, float]:
    return dict(zip(unpack_ids(series_ids).tolist(), unpack_floats(numbers).tolist(), strict=True))


def pack_ids(ids: ArrayLike) -> bytes:
    """In order. A suite's series are mostly made together, so they form a few ranges."""
    array = np.asarray(ids, np.int64)
    starts = np.flatnonzero(np.diff(array, prepend=-1) != 1)
    ranges = np.column_stack([array[starts], np.diff(starts, append=len(array))])
    return ranges.astype("<i4").tobytes()


def unpack_ids(stored: Blob) -> Ids:
    firsts, lengths = np.frombuffer(stored, "<i4").reshape(-1, 2).T
    offsets = np.repeat(firsts - (np.cumsum(lengths) - lengths), lengths)
    return np.asarray(offsets + np.arange(len(offsets)), np.int32)


def pack_recent(values: Floats) -> bytes:
    return values.clip(-MAX_FLOAT32, MAX_FLOAT32).astype("<f4").tobytes()


def unpack_recent(stored: Blob) -> list[float]:
    return list(np.frombuffer(stored, "<f4").tolist())


def pack_notes(entries: Sequence[Entry]) -> bytes:
    """Entries less their measurements, which are stored as results."""
    return zlib.compress(json.dumps(msgspec.to_builtins(entries)).encode(), 1) if entries else b""


def unpack_notes(stored: Blob) -> list[Entry]:
    # The standard library's JSON keeps NaN and integers of any size, and extras may hold both.
    return msgspec.convert(json.loads(zlib.decompress(stored)), list[Entry]) if stored else []
