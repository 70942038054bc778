"""Files that the tools wrote, or that follow their documentation: `made_by` says which."""

import gzip
import json
import re
from pathlib import Path

import pytest

from perfdb.formats import ReadOptions, read_bytes, read_files
from perfdb.measure.display import format_case
from perfdb.measure.measurements import flatten

SAMPLES = Path(__file__).parent / "samples"
CASES = [json.loads(line) for line in (SAMPLES / "expected.jsonl").read_bytes().splitlines()]
each_sample = pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])


def names(result, pieces):
    title = f"{format_case(result.name, result.params)} {result.metric}"
    return all(piece in title for piece in pieces)


@each_sample
def test_a_sample_gives_its_known_values(case):
    runs = read_files([SAMPLES / case["file"]])
    results = [(run.commit and run.commit.id, m) for run in runs for m in flatten(run).measurements]
    for want in case["results"]:
        assert any(
            names(result, want["pieces"])
            and result.value == pytest.approx(want["value"], rel=1e-6, abs=0)
            and result.unit == want.get("unit", result.unit)
            and result.better == want.get("better", result.better)
            and commit == want.get("commit", commit)
            for commit, result in results
        ), want
    failures = [o for run in runs for o in flatten(run).omissions if not o.skipped]
    for pieces in case["failed"]:
        assert any(names(failure, pieces) for failure in failures)
    assert not {result.name for _, result in results} & set(case["not_results"])


@each_sample
def test_gzip_and_naming_the_format_change_nothing(case):
    data = (SAMPLES / case["file"]).read_bytes()
    named = ReadOptions(file_format=case["file"].split("/")[0])
    assert repr(read_bytes(gzip.compress(data), named)) == repr(read_bytes(data))


@pytest.mark.parametrize(
    "name",
    [
        "cargo-bench/criterion_first_run.txt",
        "csv/long_with_repeats.csv",
        "github-action-benchmark/data.js",
        "go/two_packages_with_failure.txt",
        "pytorch-v3/one_record_per_line.json",
        "tensorflow/entries_stdout.pbtxt",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_reads_the_same(name, encoding):
    text = (SAMPLES / name).read_text(encoding="utf-8")
    assert read_bytes(f"\n{text}".replace("\n", "\r\n").encode(encoding)) == read_bytes(
        text.encode()
    )


@pytest.mark.parametrize(
    "text",
    [
        "name,value,unit\nload,1.5,μs\n",
        "a→b  time:   [1.0 µs 1.5 µs 3.0 µs]\n",
        "BenchmarkLoad-8\t100\t1.5 μs/op\nPASS\n",
    ],
)
def test_utf_8_is_never_taken_for_another_encoding(measured, text):
    assert [(m.value, m.unit) for m in measured(text)] == [(1.5e-6, "s")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_json_saved_on_windows_keeps_its_letters(measured, encoding):
    (result,) = measured('[{"name": "größe", "value": 2, "unit": "µs"}]'.encode(encoding))
    assert (result.name, result.value) == ("größe", 2e-6)


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("csv/unix_time_long.csv", lambda text: f"{text}Total,,736,\n"),
        ("csv/unix_time_long.csv", lambda text: f"```csv\n{text}```\n"),
        ("csv/total_row.csv", lambda text: f"{text}Total,1000.0\n"),
        ("hyperfine/export.csv", lambda text: f"{text}Total,1.6964,,1.6906,,,,\n"),
        ("benchmark-js/with_error.txt", lambda text: text.replace("\n", "  \n").rstrip()),
        ("torchbench/metrics-20261103091240.json", lambda text: text.replace("8.412", '"8.412"')),
        ("google-benchmark/repetitions.csv", lambda text: re.sub("(?m)^(Run.*)", r'"\1"', text)),
    ],
)
def test_what_a_spreadsheet_or_an_editor_adds_changes_nothing(runs, name, edit):
    text = (SAMPLES / name).read_text()
    assert edit(text) != text and repr(runs(edit(text))) == repr(runs(text))
