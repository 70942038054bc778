"""JMH's console output: each benchmark's iterations, or else only the table at its end."""

import re
from collections.abc import Iterator

from perfdb.formats import jmh
from perfdb.formats.fields import non_empty
from perfdb.formats.logs import Line, cut_short, numbered_lines, require_results
from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Entry, RunDocument

MARKERS = (
    re.compile(r"# Benchmark mode: "),
    re.compile(r" Mode {1,9}(?:Cnt|Samples) {1,99}Score {1,99}(?:Score error|Error) {1,99}Units"),
)
# Maven puts its level before each line.
BUILD_PREFIX = re.compile(r"^\[(?:INFO|info)\] ?")
MODES = {"Throughput": "thrpt", "Average": "avgt", "Sampling": "sample", "Single": "ss"}
# In the locale's decimal mark, and never grouped. A tiny value is only an order of magnitude.
SCORE = r"(\d{1,30}(?:[.,]\d{1,30})?|[≈?] (?:0|10\S{1,9}))"
AMOUNT = re.compile(
    rf"(?<!\S){SCORE}(?: \S{{1,2}}\([\d.,]{{1,9}}%\) {{1,9}}\S{{1,30}})? (\S{{1,30}})"
)
ITERATION = re.compile(r"Iteration {1,9}\d{1,9}:")
MEDIAN = re.compile(rf"\s{{0,9}}p\(50[.,]0+\) = {{1,20}}{SCORE} (\S{{1,30}})")
SECONDARY = re.compile(r'Secondary result "[^":]{0,500}:?([^"]{1,200})":')
ROW = re.compile(
    rf" (thrpt|avgt|sample|ss) {{1,30}}(?:\d{{1,12}} {{1,30}})?{SCORE}"
    rf"(?: {{1,9}}\S{{1,2}} {{1,30}}\S{{1,30}})? {{1,60}}(\S{{1,30}})$"
)
PARAMETER = re.compile(r"(?:^|, )(\w{1,200}) = ")
TOO_SMALL = "the console shows no digits of it; choose a smaller time unit with -tu"


class Block:
    """One benchmark in one mode, with one set of parameters."""

    def __init__(self, mode: str, threads: int) -> None:
        self.record = jmh.Record("", mode, jmh.Score("NaN", "ops/s" if mode == "thrpt" else "s/op"))
        self.record.threads = threads
        self.samples: list[float | str] = []
        self.error = ""
        self.finished = False
        # What the next amount is. The benchmark's own output may come before it.
        self.expects = ""

    def feed(self, line: str) -> None:
        score = self.record.primary_metric
        if line.startswith("# Benchmark: "):
            self.record.benchmark = line.removeprefix("# Benchmark: ")
        elif line.startswith("# Parameters: ("):
            parts = PARAMETER.split(line.removeprefix("# Parameters: (").removesuffix(")"))
            self.record.params = dict(zip(parts[1::2], parts[2::2], strict=True))
        elif "<failure>" in line or line.startswith("<forked VM failed"):
            self.error, self.expects = line[line.rfind("<") :], "reason"
        elif self.expects == "reason" and line:
            self.error, self.expects = line if "<" not in line[:1] else self.error, ""
        elif line.startswith(("Result ", "Result:")):
            self.finished, self.expects = True, "result"
        elif secondary := SECONDARY.match(line):
            self.expects = f"secondary {secondary[1]}"
        elif line.startswith("# "):
            self.expects = ""
        elif (median := MEDIAN.match(line)) and self.expects == "result":
            # Sampled iterations give their means, and the JSON the median of all samples.
            score.score, self.samples, self.expects = _score(median[1]), [], ""
        else:
            self._amount(line, "iteration" if ITERATION.match(line) else self.expects)

    def _amount(self, line: str, expects: str) -> None:
        self.expects = expects
        if not expects or not (found := AMOUNT.search(line)):
            return
        if expects == "iteration" and re.fullmatch(r"ops/\w+|\w+/op", found[2]):
            self.record.primary_metric.score_unit, self.expects = found[2], ""
            self.samples.append(_score(found[1]))
        elif expects.startswith("secondary "):
            name, self.expects = expects.removeprefix("secondary "), ""
            value = _score(found[1])
            self.record.secondary_metrics[name] = jmh.Score(
                0 if value != value else value, found[2]
            )

    def entry(self, line: int) -> Entry:
        if not (self.finished or self.error):
            raise cut_short(self.record.benchmark, line)
        self.record.primary_metric.raw_data = [self.samples]
        entry = _to_entry(self.record, line)
        return entry if self.finished else Entry(entry.name, entry.params, error=self.error)


def recognises(text: str) -> bool:
    return any(marker.search(text) for marker in MARKERS)


def read(text: str, options: ReadOptions) -> list[RunDocument]:
    lines = ((number, BUILD_PREFIX.sub("", line)) for number, line in numbered_lines(text))
    entries = _blocks(lines) if MARKERS[0].search(text) else _table(lines)
    version = re.search(r"# JMH (?:version: )?(\d\S{0,20})", text)
    system = non_empty(software=non_empty(jmh=version and version[1]))
    return [RunDocument(require_results(entries, "JMH"), system=system)]


def _blocks(lines: Iterator[Line]) -> Iterator[Entry]:
    block, threads = None, 1
    for number, line in lines:
        if counted := re.match(r"# Threads: (\d{1,9}) ", line):
            threads = int(counted[1])
        elif line.startswith(("# Benchmark mode: ", "# Run complete")):
            yield from [block.entry(number)] if block else []
            mode = MODES.get(line.removeprefix("# Benchmark mode: ").partition(" ")[0].strip(","))
            block = Block(mode, threads) if mode else None
        elif block:
            block.feed(line)
    yield from [block.entry(number)] if block else []


def _table(lines: Iterator[Line]) -> Iterator[Entry]:
    """The table drops what all names start with, so only the class and the method name a row."""
    columns: dict[str, int] = {}
    record, place = None, 0
    for number, line in lines:
        if MARKERS[1].search(line):
            columns = {found[1]: found.end() for found in re.finditer(r"\((\w{1,200})\)", line)}
        elif row := ROW.search(line):
            title, *_ = line.split()
            name, _, secondary = title.partition(":")
            score = jmh.Score(_score(row[2]), row[3])
            if secondary and record:
                record.secondary_metrics[secondary.rpartition("·")[2]] = score
                continue
            yield from [_to_entry(record, place)] if record else []
            record, place = jmh.Record(".".join(name.split(".")[-2:]), row[1], score), number
            # Each parameter ends where its header does.
            start = line.index(title) + len(title)
            for key, end in columns.items():
                if (value := line[start:end].strip()) != "N/A":
                    record.params[key] = value
                start = end
    yield from [_to_entry(record, place)] if record else []


def _to_entry(record: jmh.Record, line: int) -> Entry:
    entry = jmh.to_entry(record, f"line {line}")
    entry.metrics[1:] = [metric for metric in entry.metrics[1:] if metric.value == metric.value]
    primary = entry.metrics[0]
    if any(value != value for value in (*primary.samples, primary.value)):
        primary.error = TOO_SMALL
    return entry


def _score(text: str) -> float:
    if text[0].isdigit():
        return float(text.replace(",", "."))
    return 0.0 if text.endswith(" 0") else float("nan")
