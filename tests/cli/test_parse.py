import json
import subprocess
import sys


def parse(*arguments):
    command = [sys.executable, "-m", "perfdb", "parse", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_json_has_a_line_for_each_result_and_failure(tmp_path):
    entries = [
        {"name": "a", "params": {"n": 1}, "wall_time": 2, "cpu_time": "NaN"},
        {"name": "b", "error": "crashed"},
        {"name": "c", "skipped": "no GPU"},
    ]
    (tmp_path / "run").write_text(json.dumps({"commit": {"id": "c1"}, "entries": entries}))
    case = {"suite": None, "commit": "c1", "name": "a", "params": {"n": "1"}}
    assert list(map(json.loads, parse("--json", tmp_path / "run").stdout.splitlines())) == [
        case | {"metric": "wall_time", "unit": "s", "better": "lower", "value": 2},
        case | {"metric": "cpu_time", "error": "the value is not a number"},
        {"suite": None, "commit": "c1", "name": "b", "params": {}, "error": "crashed"},
    ]


def test_the_table_shows_names_as_text_and_warns_of_unknown_directions(tmp_path):
    (tmp_path / "run").write_text(json.dumps([{"name": "[/bold]\x1b[2J", "value": 3}]))
    done = parse(tmp_path / "run", "--unit", "hits")
    assert "[/bold]" in done.stdout
    assert "3 hits" in done.stdout
    assert "\x1b" not in done.stdout
    assert "no direction" in done.stderr


def test_one_bad_file_is_one_line_and_no_results(tmp_path):
    (tmp_path / "good").write_text("name,value\na,1\n")
    (tmp_path / "bad").write_text('{"entries": [{}]}')
    done = parse("--json", tmp_path / "good", tmp_path / "bad")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == f"perfdb: {tmp_path / 'bad'}: entries[0].name: this field is required\n"
