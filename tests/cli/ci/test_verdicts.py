"""What `perfdb ci` makes of new, broken and removed benchmarks, and how it spends its time."""

import json

import pytest

from tests.support.cost_projects import (
    PYTHON_BENCH,
    REPORT,
    SHELL_BENCH,
    SHELL_SUITE,
    package,
    pull_request,
)

BENCH = ("--", "python", "bench.py")
BUILT = {"perfdb.toml": '[suites.costs]\nbuild = "test -e mended"\ncommand = "sh bench.sh"'}


def test_unchanged_code_passes(repo, ci):
    pull_request(repo, SHELL_SUITE | {"cost": "1\n"}, {"README": "words"})
    done = ci(code=0)
    assert done.answer["verdict"] == "pass"
    assert done.rows["work"] == {
        "name": "work",
        "params": {},
        "metric": "wall_time",
        "verdict": "same",
        "ratio": 1,
        "low": 1,
        "high": 1,
        "suite": "costs",
        "accepted": False,
    }


def test_the_pull_request_that_adds_the_suite_is_measured_against_the_bases_code(repo, ci):
    suite = {"perfdb.toml": '[suites.costs]\nbuild = "sh make.sh"\ncommand = "sh run.sh"'}
    added = suite | {"make.sh": "cp source cost", "run.sh": SHELL_BENCH}
    pull_request(repo, {"source": "1\n"}, added | {"source": "3\n"})
    done = ci(code=1)
    assert done.rows["work"]["ratio"] == pytest.approx(3)
    assert "could not run without make.sh" in done.answer["notes"][0]


def test_so_is_one_that_adds_the_script_of_a_command(repo, ci):
    pull_request(repo, package("", work=1), {"bench.py": PYTHON_BENCH})
    assert ci(*BENCH, code=0).rows["work"]["verdict"] == "same"


def test_a_new_benchmark_passes_and_a_removed_one_does_not(repo, ci):
    pull_request(repo, {"bench.py": PYTHON_BENCH} | package("", a=1), package("", a=1, b=5))
    assert [each["name"] for each in ci(*BENCH, code=0).answer["new"]] == ["b"]
    repo.commit(package("", a=1))
    answer = ci("--base", "HEAD~1", *BENCH, code=3).answer
    assert [each["name"] for each in answer["missing"]] == ["b"]


def test_a_base_that_does_not_build_is_inconclusive_even_if_a_new_file_mends_it(repo, ci):
    pull_request(repo, SHELL_SUITE | BUILT | {"cost": "1\n"}, {"mended": ""})
    answer = ci(code=3).answer
    assert answer["verdict"] == "inconclusive" and "the base does not build" in answer["reason"]


def test_so_is_a_base_that_breaks_off_half_way(repo, ci):
    breaks = f"costs = {{'a': 1}}\n{REPORT}sys.exit(1)"
    pull_request(repo, {"bench.py": breaks}, {"bench.py": f"costs = {{'a': 1, 'b': 1}}\n{REPORT}"})
    assert "the base ran only in part" in ci(*BENCH, code=3).answer["reason"]


def test_a_head_that_does_not_build_is_an_error(repo, ci):
    pull_request(repo, SHELL_SUITE | {"cost": "1\n"}, BUILT)
    assert "the build of costs exited with code 1" in ci(code=2).stderr


def test_a_case_that_now_fails_or_breaks_its_limit_is_a_regression(repo, ci):
    def document(error, size):
        metric = {"name": "size", "value": size, "unit": "B", "max_value": 1000}
        entries = [{"name": "a", "wall_time": 1, **error}, {"name": "b", "metrics": [metric]}]
        return {"results": json.dumps({"entries": entries})}

    pull_request(repo, document({}, 1000), document({"error": "it crashed"}, 1001))
    answer = ci("--", "cp", "results", "{output}", code=1).answer
    failed = {each["name"]: (each["error"], each["newly"]) for each in answer["failed"]}
    assert failed == {"a": ("it crashed", True), "b": ("size is out of its limits", True)}
    assert answer["missing"] == []


def test_settled_cases_drop_out_and_a_noisy_one_is_inconclusive(repo, ci, tmp_path):
    script = f"""import random, re, sys
open("{tmp_path}/filters", "a").write(sys.argv[1] + "\\n")
everything = {{"steady/1": 1, "noisy/1": random.lognormvariate(0, 3)}}
costs = {{name: cost for name, cost in everything.items() if re.search(sys.argv[1], name)}}
{REPORT}"""
    pull_request(repo, {"bench.py": script}, {"README": ""})
    done = ci("--budget", "0", *BENCH, "{filter}", code=3)
    assert [done.rows[name]["verdict"] for name in ("steady/1", "noisy/1")] == [
        "same",
        "inconclusive",
    ]
    filters = (tmp_path / "filters").read_text().split()
    assert (filters[0], filters[-1]) == (".", "noisy")


def test_the_command_gets_the_jobs_variables_but_not_the_token(repo, ci):
    script = (
        f'test "$WANTED" = "a b" -a -z "$PERFDB_TOKEN" -a "$1" = "x; y" || exit 1\n{SHELL_BENCH}'
    )
    pull_request(repo, {"bench.sh": script, "cost": "1\n"}, {"README": ""})
    done = ci("--", "sh", "bench.sh", "x; y", code=0, WANTED="a b", PERFDB_TOKEN="secret")
    assert done.rows["work"]["verdict"] == "same"


def test_what_cannot_work_is_refused_with_its_cause(repo, ci, tmp_path):
    assert "runs in a git clone" in ci(code=2, cwd=tmp_path).stderr
    repo.commit({"README": ""})
    assert "Give a command" in ci(code=2).stderr
    repo.commit(SHELL_SUITE)
    assert "'other' is not one of costs" in ci("--suite", "other", code=2).stderr
    assert "in perfdb.toml, set `build`" in ci("--build", "make", code=2).stderr
