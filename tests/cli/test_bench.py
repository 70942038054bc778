import json
import os
import pty
import subprocess
import sys

import pytest

CASES = """
from perfdb.harness import case

@case(grid={"n": [10, 20]}, tags=["sums"])
def add(n):
    return lambda: sum(range(n))

@case(name="[bold]odd[/x]")
def odd():
    raise RuntimeError("no luck")
"""
CONFIG = """\ufeff
[suites.own]
module = "benchmarks.cases"

[suites.tool]
build = "cp tool.json built.json"
command = "cp built.json {output}"
"""
BENCH = [sys.executable, "-m", "perfdb", "bench"]


@pytest.fixture
def bench(tmp_path):
    (tmp_path / "benchmarks").mkdir()
    (tmp_path / "benchmarks" / "cases.py").write_text(CASES)
    (tmp_path / "perfdb.toml").write_text(CONFIG)
    (tmp_path / "tool.json").write_text('{"entries": [{"name": "parse", "wall_time": 0.25}]}')
    return lambda *words: subprocess.run(
        [*BENCH, *words], cwd=tmp_path, capture_output=True, text=True
    )


def test_a_repositorys_suites_run_and_a_failed_case_gives_exit_code_1(bench, tmp_path):
    done = bench("--output", "out.json")
    assert done.returncode == 1
    for text in ("add [n=20]", "FAILED [bold]odd[/x]", "no luck", "2 measured, 1 failed", "250 ms"):
        assert text in done.stdout
    documents = json.loads((tmp_path / "out.json").read_text())
    assert [document["suite"] for document in documents] == ["own", "tool"]


def test_one_suite_gives_one_document_of_the_chosen_cases(bench, tmp_path):
    done = bench("benchmarks/cases.py", "--case", "a*", "--param", "n=20", "--output", "out.json")
    assert done.returncode == 0
    (entry,) = json.loads((tmp_path / "out.json").read_text())["entries"]
    assert (entry["name"], entry["params"]["n"]) == ("add", 20)


def test_cases_can_be_listed_by_tag(bench):
    listed = bench("benchmarks.cases", "--list", "--tag", "sums", "--size", "Nightly").stdout
    assert listed.splitlines() == [
        f"cases  add [device=cpu, n={n}, size=nightly, threads=1]  tags: sums" for n in (10, 20)
    ]


def test_a_trace_comes_with_a_table_of_ops(bench, tmp_path):
    done = bench("matmul", "--case", "matmul_compute", "--param", "n=256", "--trace", "t.json")
    assert "aten::mm" in done.stdout
    assert "suites/matmul.py:" in done.stdout
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert "aten::mm" in {event["name"] for event in events}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["own", "casts"], "unknown suite 'casts': choose from own, tool, cast"),
        (["own", "--case", "nope"], "no case of own matches the filter; it has add"),
        (["own", "--output", "absent/out.json"], "there is no folder absent"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_measured(bench, words, message):
    done = bench(*words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_terminal_shows_progress(bench, tmp_path):
    screen, terminal = pty.openpty()
    variables = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    command = [*BENCH, "own", "--tag", "sums"]
    subprocess.run(command, cwd=tmp_path, env=variables, stderr=terminal, check=True)
    shown = os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)
    assert b"1/2" in shown


def test_the_parent_imports_no_framework():
    script = "import sys, perfdb.cli.bench, perfdb.cli.sysinfo; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "workers.suite_job" in modules
    assert not {"torch", "django", "celery"} & set(modules)
