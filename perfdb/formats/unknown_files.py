"""What a file that no reader takes looks like, and how to get one that can be read."""

import re
from typing import Any

from perfdb.formats import asv
from perfdb.formats.fields import first_item
from perfdb.measure.errors import InvalidInput

KNOWN = "the page on formats lists what perfdb reads"
FALLBACK = "write its results as a CSV with the columns name, value and unit"
HEAD_BYTES = 100_000

BY_FIRST_BYTES = {
    re.compile(rb"\x80[\x02-\x05]"): (
        "this is a Python pickle, which perfdb never opens, as one can run code; for "
        "torch.utils.benchmark, write json.dumps([dataclasses.asdict(m) for m in measurements])"
    ),
    re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0"): (
        "this is a workbook or a zip archive; save it as CSV, or unpack it"
    ),
    re.compile(rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|.{257}ustar", re.DOTALL): (
        "this is an archive, or is compressed with something other than gzip; unpack it"
    ),
    re.compile(rb"SQLite format 3|PAR1|ARROW1"): f"this is a database or a data frame; {FALLBACK}",
    re.compile(
        rb"\x7fELF|MZ\x90|\xcf\xfa\xed\xfe"
    ): "this is a program; run it, and give its output",
    re.compile(
        rb"%PDF|\x89PNG|\xff\xd8\xff"
    ): "this is a document or a picture; give the results file",
    re.compile(rb"version https://git-lfs"): "this is a Git LFS pointer; run git lfs pull",
    re.compile(rb"--.{0,500}form-data", re.DOTALL): (
        "this is a form; send the file itself, with curl --data-binary @FILE"
    ),
}
BY_CONTENT = {
    re.compile(r"<testsuites?\b"): (
        "this looks like a JUnit report, whose times are those of whole tests; give the benchmark "
        "tool's own output, such as Catch2's -r xml or pytest's --benchmark-json"
    ),
    re.compile(r"(?i)<!doctype html|<html"): (
        "this is a web page; give the results file that it was made from, or if it was "
        "downloaded, check the address"
    ),
    re.compile(r"\[ ?\d{1,3}\.\d\d%\] ·"): (
        "this looks like asv's console output, which cuts names to fit; give its results folder, "
        "usually .asv/results"
    ),
    re.compile(r"BenchmarkTools\.Trial|\(\d{1,12} allocations?: "): (
        "this looks like what Julia's BenchmarkTools prints, which has no names; write a file "
        'with BenchmarkTools.save("results.json", run(suite))'
    ),
    re.compile(r"CallgrindStats object at"): f"this looks like torch's CallgrindStats; {FALLBACK}",
    re.compile(r"│ {1,99}(?:sec|B|allocs)/op |old time/op"): (
        "this looks like benchstat's comparison; give the output of go test -bench itself"
    ),
    re.compile(r"std dev: \[|Significant \(t="): (
        "this looks like a comparison by pyperf; give the JSON files that it compares"
    ),
    re.compile(r" is a Catch2? v\d|All tests passed \("): (
        "this looks like the output of Catch2, but it holds no benchmark; run the tests that have "
        "one, and leave out --skip-benchmarks"
    ),
    re.compile(r"= test session starts ="): (
        "this looks like pytest's output, but it has no table of benchmarks; run pytest with "
        "--benchmark-json=results.json, and give that file"
    ),
    re.compile(r"Traceback \(most recent call last\)|error(?:\[E\d{4}\])?: could not compile"): (
        "this looks like the log of a program that failed before it measured anything"
    ),
    re.compile(r"\A\s{0,99}<[?a-zA-Z]"): f"this is XML, but not Catch2's; {FALLBACK}",
}
BY_KEYS = {
    ("type", "metric", "data"): (
        "this looks like k6's stream of points; run k6 with --summary-export=summary.json"
    ),
    ("traceEvents",): f"this is a profiler's trace, and holds no benchmark results; {FALLBACK}",
    ("module_path", "benchmark_exe"): (
        "this looks like the JSON of gungraun or iai-callgrind; give what cargo bench prints "
        "without --output-format"
    ),
    ("mean", "median", "median_abs_dev"): (
        "this looks like criterion's estimates.json, which has no name; give cargo bench's output"
    ),
    ("sampling_mode", "iters", "times"): (
        "this looks like criterion's sample.json, which has no name; give what cargo bench prints"
    ),
    ("numTotalTests", "testResults"): (
        "this looks like a test report of vitest or Jest; run vitest bench --outputJson FILE"
    ),
    ("benchmark_dir", "repo"): "this is asv's configuration; give its results folder",
}


def refuse_binary(data: bytes) -> None:
    for start, reason in BY_FIRST_BYTES.items():
        if start.match(data):
            raise InvalidInput(reason)


def unknown_text(text: str) -> InvalidInput:
    ends = text[:HEAD_BYTES] + text[HEAD_BYTES:][-HEAD_BYTES:]
    for pattern, reason in BY_CONTENT.items():
        if pattern.search(ends):
            return InvalidInput(reason)
    return InvalidInput(
        f"the format is not recognised: this is text with no known tool's results in it; {KNOWN}. "
        "A CSV needs a header row with a column such as name, value, commit or date"
    )


def unknown_json(data: Any) -> InvalidInput:
    if asv.is_companion(data):
        return InvalidInput(asv.COMPANION_ALONE)
    record = data if isinstance(data, dict) else first_item(data)
    for keys, reason in BY_KEYS.items():
        if all(key in record for key in keys):
            return InvalidInput(reason)
    if isinstance(data, dict):
        reason = f"a run document needs this field, and no other format was recognised; {KNOWN}"
        return InvalidInput(reason, "entries")
    return InvalidInput(f"the format of this JSON list is not recognised; {KNOWN}")
