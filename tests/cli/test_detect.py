import json
import subprocess
import sys

import pytest

STEP = [100.0, 101.0, 99.5, 100.5] * 5 + [130.0, 131.0, 129.5, 130.5] * 5


def run(*arguments, stdin=b"", python=()):
    command = [sys.executable, *python, "-m", "perfdb", "detect", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, check=False)


def answers(*lines, options=()):
    result = run(*options, "-", stdin="\n".join(map(json.dumps, lines)).encode())
    assert (result.returncode, result.stderr) == (0, b"")
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_each_series_gets_its_changes_in_both_directions():
    found = answers(
        {"id": "ns/op", "better": "lower", "values": STEP[::-1]},
        {"id": "ops/s", "better": "Higher", "values": STEP[::-1], "unit": "1/s"},
        {"id": 3, "values": [str(value) for value in STEP]},
        {"id": "empty", "values": []},
    )
    assert [(a["id"], [(c["index"], c["verdict"]) for c in a["changes"]]) for a in found] == [
        ("ns/op", [(20, "better")]),
        ("ops/s", [(20, "worse")]),
        (3, [(20, "changed")]),
        ("empty", []),
    ]
    assert found[2]["level"] == pytest.approx(130, abs=1)


def test_missing_values_keep_their_places_and_stay_suspects():
    values = [None, *STEP[:20], float("nan"), "NaN", float("inf"), *STEP[20:]]
    [answer] = answers({"id": "a", "values": values}, options=["--online"])
    [change] = answer["changes"]
    assert [change[key] for key in ("earliest", "index", "latest", "seen_at")] == [21, 24, 24, 25]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_with_blank_lines(tmp_path, encoding):
    line = json.dumps({"id": "größe", "values": STEP}, ensure_ascii=False)
    (tmp_path / "in.jsonl").write_bytes(f"\r\n{line}\r\n  \r\n".encode(encoding))
    answer = json.loads(run(tmp_path / "in.jsonl").stdout)
    assert (answer["id"], answer["changes"][0]["index"]) == ("größe", 20)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"id": "a", "values": [1, 2', "line 3, column 28: invalid JSON"),
        (b'{"id": "a"}', "line 3, values: this field is required"),
        (b'{"id": "a", "values": [1, "1,5"]}', "line 3, values[1]: expected a number"),
        (b'{"id": "a", "values": [true]}', "line 3, values[0]: expected"),
        (b'{"id": "a", "values": [], "better": "up"}', "line 3, better: expected lower, higher"),
        (b"\xff\x01", "line 3, column 1: invalid JSON"),
    ],
)
def test_bad_input_names_its_place_and_prints_no_answers(line, message):
    result = run("-", stdin=b'{"id": "fine", "values": [1]}\n\n' + line)
    assert (result.returncode, result.stdout) == (2, b"")
    assert message in result.stderr.decode()


def test_a_missing_file_is_named(tmp_path):
    result = run(tmp_path / "absent.jsonl")
    assert result.returncode == 2
    assert b"absent.jsonl: No such file" in result.stderr


def test_empty_input_is_refused():
    result = run("-", stdin=b"\n")
    assert (result.returncode, result.stderr) == (2, b"perfdb: standard input: holds no series\n")


def test_it_needs_neither_django_nor_celery():
    result = run("-", python=["-X", "importtime"])
    imported = {line.split(b"|")[-1].strip() for line in result.stderr.splitlines()}
    assert b"numpy" in imported
    assert not imported & {b"django", b"celery"}
