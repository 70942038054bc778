"""`perfdb detect`: the service's detector, run on a file."""

import io
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import typer
from numpy.typing import NDArray

from perfdb.formats.decoding import Source
from perfdb.measure.codec import convert, load_json
from perfdb.measure.errors import InvalidInput
from perfdb.stats.detection import LevelChange, Tail, detect_tails, rewind
from perfdb.stats.replay import replay


class Line(msgspec.Struct):
    id: str | int
    values: list[float | str | None]
    better: str | None = None


@dataclass(frozen=True)
class Series:
    id: str | int
    better: str | None
    # The finite values, and the place that each has in the input.
    values: NDArray[np.float64]
    places: list[int]


def detect(
    file: Annotated[
        str, typer.Argument(help="JSON lines with id, values and, optionally, better; - for stdin.")
    ],
    online: Annotated[
        bool,
        typer.Option(
            "--online", help="Replay point by point, and list what would have been announced."
        ),
    ] = False,
) -> None:
    """Find the changes in series of values, oldest first. Prints a JSON line for each series."""
    everything = list(_read(file))
    for answer in _replayed(everything) if online else _analysed(everything):
        print(json.dumps(answer))


def _analysed(everything: list[Series]) -> Iterator[dict[str, Any]]:
    analyses = detect_tails([Tail(series.values, rewind(0)) for series in everything])
    for series, analysis in zip(everything, analyses, strict=True):
        changes = [_describe(change, series) for change in analysis.changes]
        yield {"id": series.id, **asdict(analysis), "changes": changes}


def _replayed(everything: list[Series]) -> Iterator[dict[str, Any]]:
    for series in everything:
        changes = [
            {**_describe(said.change, series), "seen_at": series.places[said.seen_at]}
            for said in replay(series.values)
        ]
        yield {"id": series.id, "changes": changes}


def _describe(change: LevelChange, series: Series) -> dict[str, Any]:
    worse = (change.after > change.before) == (series.better == "lower")
    return asdict(change) | {
        "index": series.places[change.index],
        # A run without a value cannot clear its revision, so the suspects reach back over it.
        "earliest": series.places[change.earliest - 1] + 1,
        "latest": series.places[change.latest],
        "verdict": "changed" if series.better is None else "worse" if worse else "better",
    }


def _read(file: str) -> Iterator[Series]:
    name = "standard input" if file == "-" else file
    try:
        data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
        text = Source(data).decoded if data.strip() else ""
    except OSError as error:
        raise InvalidInput(error.strerror or "cannot be read", name) from None
    if not text.strip():
        raise InvalidInput("holds no series", name)
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        try:
            yield _series(convert(load_json(line.rstrip()), Line))
        except InvalidInput as error:
            # Each line is parsed alone, so the parser takes every one for the first.
            field = error.field.removeprefix("line 1, ")
            place = ", ".join(filter(None, [name, f"line {number}", field]))
            hint = 'Each line must be one object, such as {"id": "a", "values": [1.5, 1.6]}'
            raise InvalidInput(f"{error.reason}. {hint}", place) from None


def _series(line: Line) -> Series:
    better = (line.better or "").strip().lower() or None
    if better not in ("lower", "higher", None):
        raise InvalidInput(f"expected lower, higher or null, got {line.better!r:.40}", "better")
    values = np.empty(len(line.values))
    for place, value in enumerate(line.values):
        try:
            values[place] = np.nan if value is None else float(value)
        except ValueError:
            reason = f"expected a number or null, got {value!r:.40}"
            raise InvalidInput(reason, f"values[{place}]") from None
    places = np.flatnonzero(np.isfinite(values))
    return Series(line.id, better, values[places], places.tolist())
