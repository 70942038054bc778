"""The counts that iai, iai-callgrind and gungraun print. They share one layout."""

import re
from collections.abc import Iterator

from perfdb.formats.logs import Line, cut_short
from perfdb.measure.document import Better, Entry, Metric

MARKER = re.compile(
    r"\n[ |] (?:Instructions|Total bytes|Errors): {1,99}\d{1,30}(?:\||\s{0,99}\(|\n[ |] \w)"
)
# The new count comes first. One that only the baseline has is N/A.
COUNT = re.compile(
    r"[ |] ([A-Za-z][^:]{0,50}): {1,99}(\d{1,30}(?:\.\d{1,30})?|N/A)(\|.*| {1,99}\(.*)?"
)
TOOL = re.compile(r"[ |]{1,2}={5,9} ([A-Z-]{1,20}) =")
PART = re.compile(r"[ |-]{2}(## Total|## |Comparison with )")
# `file::group::function id:arguments`. The arguments are cut to fit, and are no part of the name.
PATH = re.compile(r"(\w{1,200}(?:::\w{1,200}){1,9})(?: (\w{1,200})(?=:|$)| |$)")
FUNCTION = re.compile(r"[\w:]{1,500}")
UNIT_IN_LABEL = re.compile(r" \[(\w{1,9})\]$")


class Benchmark:
    def __init__(self, name: str) -> None:
        self.name = name
        self.tool = ""
        self.compared = False
        self.metrics: dict[str, Metric] = {}

    def add(self, label: str, value: float) -> None:
        stated = UNIT_IN_LABEL.search(label)
        words = UNIT_IN_LABEL.sub("", label).lower()
        name = re.sub(r"\W+", "_", f"{self.tool} {words}").strip("_")
        better: Better = "higher" if "hit rate" in words else "lower"
        # Threads and processes are listed before their total, which replaces them.
        self.metrics[name] = Metric(name, value, stated[1] if stated else _unit(words), better)


def recognises(text: str) -> bool:
    return bool(MARKER.search(text))


def read_lines(lines: list[Line], ending: str) -> Iterator[Entry]:
    current: Benchmark | None = None
    counted = False
    for _, line in lines:
        path = PATH.match(line)
        # Iai names a bare function. Under a path, such a line is output or part of an argument.
        awaits_counts = current and "::" in current.name and not current.metrics
        if path or (FUNCTION.fullmatch(line) and not awaits_counts):
            yield from _finish(current)
            current = Benchmark(" ".join(filter(None, path.groups())) if path else line)
        elif current is None:
            continue
        elif tool := TOOL.match(line):
            current.tool, current.compared = (
                "" if tool[1] == "CALLGRIND" else tool[1].lower(),
                False,
            )
        elif part := PART.match(line):
            current.compared = part[1].startswith("Comparison")
        elif (count := COUNT.fullmatch(line)) and count[2] != "N/A" and not current.compared:
            current.add(count[1], float(count[2]))
            counted = True
    yield from _finish(current)
    if current and counted and not current.metrics and "::" in current.name:
        if not ending:
            raise cut_short(current.name, lines[-1][0])
        yield Entry(current.name, error=ending)


def _finish(benchmark: Benchmark | None) -> Iterator[Entry]:
    # Any program may print a word and then "  rows: 5".
    known = {"instructions", "total_bytes", "errors"}
    if benchmark and any(name.endswith(tuple(known)) for name in benchmark.metrics):
        yield Entry(benchmark.name, metrics=list(benchmark.metrics.values()))


def _unit(words: str) -> str:
    if words.endswith("rate"):
        return "%"
    if words.endswith("bytes"):
        return "B"
    return next((unit for unit in ("instructions", "cycles") if unit in words), "count")
