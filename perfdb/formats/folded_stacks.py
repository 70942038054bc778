"""Folded stacks, which most profilers can write: `main;parse;read_token 42`, a stack a line."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from perfdb.formats.decoding import Source
from perfdb.measure import limits
from perfdb.measure.errors import InvalidInput
from perfdb.measure.limit_checks import check_bytes, check_count

MAX_BYTES = 32 * limits.MIB
MAX_FRAMES = 2_000_000
MAX_FRAME_CHARS = 1_000
COUNT = re.compile(r"[0-9]{1,20}(\.[0-9]{1,20})?([eE][+-]?[0-9]{1,2})?")
EXPECTED = "expected frames joined by semicolons, a space and a count, as in `main;parse 42`"
# py-spy and rbspy name a frame's file and line, and so does perf if it is asked for source lines.
PLACED = [
    re.compile(r"(?P<function>.+?) \((?P<file>.+?)(:(?P<line>[0-9]{1,9})|(?<=\.py))\)"),
    re.compile(r"(?P<function>.+?) - (?P<file>.+):(?P<line>[0-9]{1,9})"),
    re.compile(r"(?P<function>.*[^:]):(?P<file>[^:\s]+\.\w+):(?P<line>[0-9]{1,9})"),
]
# These differ from run to run, so that the same frame would not be found on both sides.
UNSTABLE = re.compile(
    r"_\[[a-z0-9]\]$"  # kernel, inlined or compiled
    r"|\+0x[0-9a-f]+$"
    r"|::h[0-9a-f]{16}$"  # Rust's hash of a symbol
    r"|(?<=\$\$Lambda)(\$[0-9]+)?[/.](0x[0-9a-f]+|[0-9]+)"
    r"| tid=[0-9]+(?=\]$)"
    r"|(?<=^process) [0-9]+:.*|(?<=^thread) \((0x[0-9A-Fa-f]+|[0-9]+)\)"
)
ADDRESS = re.compile(r"0x[0-9a-f]+")


class Frame(NamedTuple):
    function: str
    file: str = ""
    line: int = 0


Stack = tuple[Frame, ...]
"""The outermost frame first."""
Stacks = dict[Stack, float]


def read_folded(path: Path) -> Stacks:
    """Each stack's samples, or whatever else the profiler counts. The file may be gzipped."""
    check_bytes(path.stat().st_size, MAX_BYTES, " for folded stacks")
    source = Source(path.read_bytes())
    check_bytes(len(source.data), MAX_BYTES, " for folded stacks")
    check_count(source.text.count(";") + source.text.count("\n"), MAX_FRAMES, "frames")
    counts: Stacks = defaultdict(float)
    frames: dict[str, Frame] = {}
    for number, line in enumerate(source.text.split("\n"), 1):
        words = line.rsplit(None, 1)
        if not words or line.lstrip().startswith("#"):
            continue
        if not COUNT.fullmatch(words[-1]):
            raise InvalidInput(EXPECTED, f"line {number}")
        names = [name for name in map(str.strip, "".join(words[:-1]).split(";")) if name]
        frames |= {name: _frame(name) for name in names if name not in frames}
        # py-spy writes a bare count for the samples in which a thread had no frame.
        if names and (count := float(words[-1])):
            counts[tuple(frames[name] for name in names)] += count
    if not counts:
        raise InvalidInput("there are no samples")
    return dict(counts)


def _frame(text: str) -> Frame:
    text = UNSTABLE.sub("", text[:MAX_FRAME_CHARS])
    for pattern in PLACED:
        if found := pattern.fullmatch(text):
            return Frame(found["function"], found["file"], int(found["line"] or 0))
    return Frame("[unknown]" if not text or ADDRESS.fullmatch(text) else text)
