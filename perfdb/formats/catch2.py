"""Catch2's XML reporter (`-r xml`), of versions 2 and 3. A benchmark's value is its mean."""

import re
from xml.parsers import expat

from perfdb.formats.fields import non_empty, number, number_duplicates, program_name
from perfdb.formats.options import ReadOptions
from perfdb.measure import limits
from perfdb.measure.codec import TOO_DEEP
from perfdb.measure.document import Entry, Metric, RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.limit_checks import check_count, check_entry_count

ROOT = re.compile(r"<(Catch2TestRun|Catch) name=")
UNFINISHED = "the test stopped before this benchmark ended"


def full_name(parts: list[str]) -> str:
    """Test case, sections and benchmark. The console wraps and indents them, so spaces vary."""
    return " / ".join(" ".join(part.split()) for part in parts)


class Report:
    """Fed element by element, so that a report of many assertions is never held whole."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.open: list[tuple[str, str]] = []
        self.executable = ""

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        name = attributes.get("name", "")
        parent = self.open[-1][0] if self.open else None
        if parent is None:
            self.executable = program_name(name)
        elif tag == "BenchmarkResults":
            path = [title for kind, title in self.open if kind in ("TestCase", "Section")]
            params = non_empty(executable=self.executable)
            entry = Entry(full_name([*path, name]), params, error=UNFINISHED)
            count = attributes.get("iterations", "")
            entry.iters = int(count) if count.isdecimal() and len(count) < 19 else None
            self.entries.append(entry)
            check_entry_count(len(self.entries))
        elif parent == "BenchmarkResults" and tag == "mean":
            mean = number(attributes.get("value", ""), self.entries[-1].name[:200])
            self.entries[-1].error, self.entries[-1].metrics = (
                None,
                [Metric("wall_time", mean, "ns")],
            )
        elif parent == "BenchmarkResults" and tag == "failed":
            self.entries[-1].error = attributes.get("message") or "failed"
        self.open.append((tag, name))
        if len(self.open) > limits.NESTING:
            raise InvalidInput(TOO_DEEP)

    def end(self, tag: str) -> None:
        self.open.pop()


def recognises(text: str) -> bool:
    return bool(ROOT.search(text))


def read(text: str, options: ReadOptions) -> list[RunDocument]:
    report, end, count = Report(), 0, 0
    # Each document is parsed from its root, so no log around it is read, and no DTD with entities.
    while root := ROOT.search(text, end):
        closing = text.find(f"</{root[1]}>", root.end())
        end = len(text) if closing < 0 else closing + len(root[1]) + 3
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = report.start, report.end
        try:
            parser.Parse(text[root.start() : end].encode(errors="replace"), True)
        except expat.ExpatError as error:
            line = text.count("\n", 0, root.start()) + error.lineno
            reason = f"invalid XML, which may be cut short: {expat.ErrorString(error.code)}"
            raise InvalidInput(reason, f"line {line}") from None
        count += 1
        check_count(count, limits.RUNS, "documents")
    if not report.entries:
        raise InvalidInput("this Catch2 report holds no benchmark; is --skip-benchmarks set?")
    # GENERATE runs one benchmark for several inputs, and the report does not say which.
    number_duplicates(report.entries)
    return [RunDocument(report.entries)]
