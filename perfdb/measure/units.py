"""Units. Known ones become `s`, `B`, `1/s` or `B/s`; any other is kept as a free label."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from perfdb.measure.document import Better

DIRECTIONS: dict[str, Better] = {"s": "lower", "B": "lower", "1/s": "higher", "B/s": "higher"}

SECONDS = {
    spelling: scale
    for scale, spellings in {
        1e-12: "ps picosecond",
        1e-9: "ns nsec nanos nanosecond",
        1e-6: "us μs usec μsec micros microsecond",
        1e-3: "ms msec millis millisecond",
        1.0: "s sec second",
        60.0: "min minute",
        3600.0: "h hr hour",
    }.items()
    for spelling in spellings.split()
}
PREFIXES = {"k": "kilo", "m": "mega", "g": "giga", "t": "tera"}
BYTES = {"b": 1.0, "byte": 1.0} | {
    spelling: base**power
    for power, (letter, word) in enumerate(PREFIXES.items(), start=1)
    for base, spellings in (
        (1000.0, (f"{letter}b", f"{letter}byte", f"{word}byte")),
        (1024.0, (f"{letter}ib", f"{word[:2]}bibyte")),
    )
    for spelling in spellings
}
# What one iteration is called. "ns/op" is a time, and "ops/s" a rate.
ITERATIONS = {"op", "operation", "it", "iter", "iteration", "call", "run", "loop"}
COUNTED = (
    ITERATIONS
    | {"", "1", "item", "elem", "element", "req", "request", "event", "sample", "query", "querie"}
    | {"token", "tok", "image", "img", "frame", "row", "record", "msg", "message", "flop", "step"}
)
# Any other lower-case word a second is a rate too, unless more of it is not plainly better.
NOT_WORK = re.compile(r"err|fail|fault|miss|timeout|retr|drop|alloc|bit")
COUNT_PREFIXES = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
# "Mb" is as often megabits as megabytes, so it stays a free label.
MAYBE_BITS = re.compile(r"[KMGT]i?b")


class Unit(NamedTuple):
    """A value times `scale` is in `base`."""

    base: str
    scale: float

    @property
    def better(self) -> Better | None:
        return DIRECTIONS.get(self.base)


@lru_cache(maxsize=1024)
def parse_unit(text: str) -> Unit:
    label = text.strip()
    # NFKC folds the micro sign into the Greek mu.
    spelled = re.sub(r"\s+per\s+", "/", unicodedata.normalize("NFKC", label), flags=re.IGNORECASE)
    spelled = spelled.removesuffix(".")
    if spelled.lower() in ("hz", "qps", "rps", "fps", "tps"):
        spelled = "1/s"
    top, slash, bottom = (part.strip() for part in spelled.partition("/"))
    size = None if MAYBE_BITS.fullmatch(top) else _look_up(BYTES, top)
    if not slash or _singular(bottom) in ITERATIONS:
        if seconds := _look_up(SECONDS, top):
            return Unit("s", seconds)
        if size:
            return Unit("B", size)
    elif seconds := _look_up(SECONDS, bottom):
        if size:
            return Unit("B/s", size / seconds)
        if count := _count(top):
            return Unit("1/s", count / seconds)
    return Unit(label, 1.0)


def _singular(word: str) -> str:
    return word.lower().removesuffix("s")


def _look_up(table: dict[str, float], word: str) -> float | None:
    return table.get(word.lower()) or (table.get(_singular(word)) if len(word) > 3 else None)


def _count(word: str) -> float | None:
    if _singular(word) in COUNTED:
        return 1.0
    if word[0] in COUNT_PREFIXES and _singular(word[1:].strip()) in COUNTED:
        return COUNT_PREFIXES[word[0]]
    return 1.0 if re.fullmatch(r"[a-z]{3,}", word) and not NOT_WORK.search(word) else None
