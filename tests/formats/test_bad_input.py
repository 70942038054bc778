import gzip
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from perfdb.formats import ReadOptions, read_bytes, read_files
from perfdb.measure import limits
from perfdb.measure.errors import InvalidInput, TooLarge

SIXTH_IS_BAD = {"entries": [{"name": "a"}] * 5 + [{"name": 5}]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({}, "entries: this field is required"),
        ({"entries": 5}, "entries: expected `array`"),
        ({"entries": {}}, "entries: expected `array`"),
        ({"suite": "a"}, "entries: this field is required"),
        ({"surprise": 1}, "entries: a run document needs this field"),
        (SIXTH_IS_BAD, "entries[5].name: expected `str`"),
        ([{"entries": []}, SIXTH_IS_BAD], "[1].entries[5].name"),
        ({"entries": [{"name": "a\0"}]}, "entries[0].name: text holds a NUL"),
        ({"\ud800\x1b": {"a": {"value": []}}}, "??.a.value: expected"),
        ([], "the list is empty"),
        ('{"entries": [\n{"name": ', "line 2, column 10: invalid JSON"),
        ('{"entries": []}\n{"entries"', "line 2, column 11: invalid JSON"),
        ("[" * 100_000, "nested more than"),
        ('```json\n{"entries": []}\n```', "code fence"),
        (b" \n", "the file is empty"),
        ("Dear team,\nall is well.\n", "not recognised"),
        (b"PK\x03\x04\x00\x00", "save it as CSV"),
        ('--x\r\nContent-Disposition: form-data\r\n\r\n{"entries": []}', "--data-binary"),
        (gzip.compress(b'{"entries": []}', mtime=0)[:-6], "gzip data is damaged or cut short"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_refusal_names_the_place_and_the_cause(refusal, content, message):
    assert message in refusal(content)


def test_a_run_may_be_empty(runs):
    assert runs({"entries": []})[0].entries == []


@pytest.mark.parametrize("value", ["1", "NaN"])
def test_times_are_utc_on_the_fast_path_and_off_it(runs, value):
    entries = f'[{{"name": "a", "wall_time": {value}}}]'
    (run,) = runs(f'{{"started_at": "2026-12-01T10:00:00", "entries": {entries}}}')
    assert run.started_at == datetime(2026, 12, 1, 10, tzinfo=UTC)


def test_size_limits_hold_before_and_after_inflating():
    with pytest.raises(TooLarge, match="128 MiB"):
        read_bytes(b" " * (limits.BODY_BYTES + 1))
    with pytest.raises(TooLarge, match="inflates past"):
        read_bytes(gzip.compress(b" " * limits.MIB) * 1000)
    with pytest.raises(TooLarge, match="runs"):
        read_bytes(b"[" + b'{"entries":[]},' * limits.RUNS + b'{"entries":[]}]')


def test_a_refusal_names_the_file(tmp_path):
    (tmp_path / "cut.json").write_text('{"entries": [')
    with pytest.raises(InvalidInput, match=r"cut\.json: line 1, column 14"):
        read_files([tmp_path / "cut.json"])
    with pytest.raises(InvalidInput, match=r"absent\.json: cannot be read"):
        read_files([tmp_path / "absent.json"])


@pytest.mark.parametrize("option", ["file_format", "unit", "better", "times", "dates", "decimal"])
def test_a_wrong_option_is_named(option):
    with pytest.raises(InvalidInput) as caught:
        ReadOptions(**{option: "side\0ways"})
    assert caught.value.field == option


def test_options_fill_in_only_what_a_metric_lacks(measured):
    metrics = [
        {"name": "bare", "value": 2},
        {"name": "timed", "value": 2, "unit": "ms"},
        {"name": "stated", "value": 2, "unit": "hits", "better": "lower"},
    ]
    found = measured({"entries": [{"name": "a", "metrics": metrics}]}, unit="%", better="Higher")
    assert [(m.unit, m.better) for m in found] == [
        ("%", "higher"),
        ("s", "lower"),
        ("hits", "lower"),
    ]


def test_a_run_document_loads_no_heavy_library():
    program = (
        "import sys, perfdb.cli.parse, perfdb.formats as f; f.read_bytes(b'{\"entries\": []}');"
        "sys.exit(len({'google.protobuf', 'django', 'celery', 'numpy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize(
    ("data", "message"),
    [("name,value\na,1\n".encode("utf-16")[:-1], "cut short"), (b"\xc0\x80" * 10**6, "UTF-8")],
    ids=["half a character", "modified UTF-8"],
)
def test_undecodable_text_is_refused(data, message):
    with pytest.raises(InvalidInput, match=message):
        read_bytes(data)
