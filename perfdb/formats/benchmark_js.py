"""The lines that benchmark.js prints for `String(event.target)`."""

import re
from collections.abc import Iterator

from perfdb.formats.fields import number_duplicates
from perfdb.formats.logs import NUMBER, cut_short, numbered_lines, require_results, to_number
from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Entry, Metric, RunDocument

MARKER = re.compile(r" ops/sec \S{1,30}% \(\d{1,9} runs? sampled\)")
RESULT = re.compile(rf" x ({NUMBER}){MARKER.pattern}")
CUT = re.compile(rf" x {NUMBER},?(?: o[ps/ec]{{0,6}}(?: .{{0,40}})?)?$")
# A benchmark that throws is printed with its error, which is empty for an `Error`. Any other
# message could be the program's own output.
THROWN = re.compile(r"(\S.{0,999}?): (?:\w{0,40}Error\b.*|name: \w{1,40}, message: .*|\s*)")


def read(text: str, options: ReadOptions) -> list[RunDocument]:
    entries = require_results(_entries(text), "benchmark.js")
    # Suites print no names of their own.
    number_duplicates(entries)
    return [RunDocument(entries)]


def _entries(text: str) -> Iterator[Entry]:
    whole_lines = text.split("\n")
    last_result = -1
    for number, line in numbered_lines(text):
        if found := RESULT.search(line):
            last_result = number
            rate = Metric("throughput", to_number(found[1]), "ops/s")
            yield Entry(line[: found.start()].strip() or "benchmark", metrics=[rate])
        elif line.startswith("Fastest is "):
            continue
        elif number == len(whole_lines) and (cut := CUT.search(line)):
            raise cut_short(line[: cut.start()], number)
        elif thrown := THROWN.fullmatch(whole_lines[number - 1][:2000]):
            message, below = (
                line[thrown.end(1) + 2 :].strip(),
                "".join(whole_lines[number : number + 1]),
            )
            # Away from the results, such a line is a heading or another program's.
            if last_result == number - 1 or (message and MARKER.search(below)):
                last_result = number
                yield Entry(thrown[1], error=message or "it threw an error")
