"""Google Benchmark's console output. Its rows become those of the JSON."""

import re
from typing import Any

from perfdb.formats import google_benchmark
from perfdb.formats.logs import cut_short, numbered_lines
from perfdb.formats.options import ReadOptions
from perfdb.measure import limits
from perfdb.measure.document import RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.limit_checks import check_count, check_entry_count

HEADER = re.compile(r"Benchmark {1,2000}+Time(?:\(ns\))? {1,99}CPU(?:\(ns\))? {1,99}Iterations(.*)")
RUNNING = re.compile(r'Running (.{1,500}?)[,;\t "]{0,99}\n"?Run on \(')
DATE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\S{0,9}")
TIME = r"(\d{1,30}(?:\.\d{1,9})?(?:e[+-]\d{1,3})?) (ns|us|ms|s)"
RESULT = re.compile(rf" {TIME} {{1,99}}{TIME} {{1,99}}(\d{{1,19}})(?: |$)")
CUT_RESULT = re.compile(r" \d[\d.]{0,30} (?:ns|us|ms|s)(?: [ \d.]{0,99}[num]?s?)?$")
OUTCOME = re.compile(r" (ERROR OCCURRED|SKIPPED): '(.*)'$")
COUNTER = re.compile(r"(-?(?:[\d.]{1,30}(?:e[+-]?\d{1,3})?|inf|nan))([a-zA-Z]i?)??(?:/s|s|%)?")
# Releases before 1.6 print these two without names.
OLD_RATE = re.compile(r"(?<!\S)([\d.]{1,30}[kMGT]?)(B| items)/s")
SMALL = dict(zip("munpfa", (1e-3, 1e-6, 1e-9, 1e-12, 1e-15, 1e-18), strict=True))


def recognises(text: str) -> bool:
    return bool(HEADER.search(text))


def read(text: str, options: ReadOptions) -> list[RunDocument]:
    documents: list[dict[str, Any]] = []
    context: dict[str, Any] = {}
    columns: list[str] = []
    before = ["", ""]
    for _, line in numbered_lines(text):
        if line.startswith("Run on ("):
            context = _context(before)
        elif header := HEADER.match(line):
            columns = header[1].replace("UserCounters...", "").split()
            # The header is repeated where a table's counters change.
            if context or not documents:
                documents.append({"context": context, "benchmarks": []})
                check_count(len(documents), limits.RUNS, "runs")
            context = {}
        elif documents and (row := _row(line, columns)):
            documents[-1]["benchmarks"].append(row)
            check_entry_count(len(documents[-1]["benchmarks"]))
        before = [before[1], line]
    if documents and CUT_RESULT.search(before[1]) and not RESULT.search(before[1]):
        raise cut_short(before[1].split()[0], text.count("\n") + 1)
    if not any(document["benchmarks"] for document in documents):
        raise InvalidInput("this looks like the output of Google Benchmark, but it holds no result")
    return [run for document in documents for run in google_benchmark.read(document, options)]


def _context(before: list[str]) -> dict[str, Any]:
    executable = before[1].removeprefix("Running ") if before[1].startswith("Running ") else None
    return {"executable": executable, "date": next(filter(DATE.fullmatch, before), None)}


def _row(line: str, columns: list[str]) -> dict[str, Any] | None:
    if outcome := OUTCOME.search(line):
        name = line[: outcome.start()].strip()
        if outcome[1] == "SKIPPED":
            return {"name": name, "skipped": True, "skip_message": outcome[2]}
        return {"name": name, "error_occurred": True, "error_message": outcome[2]}
    if not (result := RESULT.search(line)) or not (name := line[: result.start()].strip()):
        return None
    row = {
        "name": name,
        "real_time": float(result[1]),
        "cpu_time": float(result[3]),
        "time_unit": result[2],
        "iterations": int(result[5]),
    }
    return _counters(line[result.end() :], columns) | row


def _counters(text: str, columns: list[str]) -> dict[str, Any]:
    kinds = {"B": "bytes", " items": "items"}
    words = OLD_RATE.sub(lambda old: f"{kinds[old[2]]}_per_second={old[1]}/s", text).split()
    named = [*zip(columns, words, strict=False)] or [word.partition("=")[::2] for word in words]
    counters: dict[str, Any] = {}
    for key, written in named:
        # The label follows the counters, and may look like one.
        if (value := _counter(key, written)) is None:
            break
        counters[key] = value
    if label := " ".join(words[len(counters) :]):
        counters["label"] = label
    return counters


def _counter(key: str, written: str) -> float | None:
    if not (found := COUNTER.fullmatch(written)) or found[1].count(".") > 1:
        return None
    if not any(char.isalnum() for char in found[1].partition("e")[0]):
        return None
    value, prefix = float(found[1]), found[2] or ""
    if not prefix or prefix in SMALL:
        return value * SMALL.get(prefix, 1.0)
    power = "KMGTPE".find(prefix[0].upper()) + 1
    # Releases before 1.8 leave out the i, though they count bytes in units of 1024.
    binary = prefix.endswith("i") or key == "bytes_per_second"
    return value * (1024.0 if binary else 1000.0) ** power if power else None
