import json
import os
import subprocess
import sys

import pytest

from testbed.repos import Repo
from tests.support.experiments import CostRepo

CASES = """
    import time
    from perfdb.harness import case

    @case()
    def naps():
        return lambda: time.sleep({seconds})

    @case()
    def breaks():
        return lambda: 1 / {divisor}

    @case(version={version})
    def rewritten():
        return lambda: None
"""
COUNTS = {
    "entries": [
        {
            "name": "counts",
            "metrics": [
                {"name": "leaks", "value": "LEAKS", "better": "lower"},
                {"name": "rate", "value": "RATE", "unit": "ops/s"},
                {"name": "size", "value": 3, "unit": "KiB"},
                {"name": "depth", "value": "RATE"},
            ],
        }
    ]
}


@pytest.fixture
def perfdb(tmp_path):
    def run(*arguments, code=0):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "perfdb", *map(str, arguments)],
            env=os.environ | {"PERFDB_DATA": str(tmp_path / "data")},
            capture_output=True,
            text=True,
        )
        lines = done.stderr.splitlines()
        said = "\n".join(line for line in lines if not line.startswith("import time:"))
        assert done.returncode == code, said
        assert not {"django", "celery", "torch"} & {line.split()[-1] for line in lines if line}
        return said if code else done.stdout

    return run


def test_ab_covers_every_suite_and_leaves_the_working_tree_alone(perfdb, tmp_path):
    repo = Repo(tmp_path / "a repo")
    config = '[suites.a]\ncommand = "cat counts.json"\n[suites.b]\ncommand = "cat other.json"'
    other = '{"entries": [{"name": "other", "wall_time": 2}]}'
    for leaks, rate in (("0", "100"), ("5", "200")):
        counts = json.dumps(COUNTS).replace('"LEAKS"', leaks).replace('"RATE"', rate)
        repo.commit({"perfdb.toml": config, "counts.json": counts, "other.json": other})
    (repo.path / "counts.json").write_text("unsaved work")
    before = {path: path.stat().st_mtime_ns for path in repo.path.rglob("*")}

    rows = json.loads(perfdb("ab", repo.path, "HEAD~", "main", "--json"))["rows"]

    assert {path: path.stat().st_mtime_ns for path in repo.path.rglob("*")} == before
    assert list(rows[0]) == ["name", "params", "metric", "ratio", "low", "high", "verdict"]
    assert {row["metric"]: (row["ratio"], row["verdict"]) for row in rows} == {
        "leaks": (None, "worse"),
        "rate": (pytest.approx(2), "better"),
        "size": (1, "same"),
        "depth": (pytest.approx(2), "inconclusive"),
        "wall_time": (1, "same"),
    }


def test_harness_cases_are_compared_and_bisected(perfdb, tmp_path):
    repo = Repo(tmp_path / "repo")
    commits = [
        repo.commit(
            {
                "perfdb.toml": '[suites.cases]\nmodule = "cases"',
                "cases.py": CASES.format(seconds=seconds, divisor=divisor, version=version),
            }
        )
        for seconds, divisor, version in [(0.002, 1, 1), (0.02, 1, 1), (0.02, 0, 2)]
    ]
    rows = json.loads(perfdb("ab", repo.path, commits[0], commits[2], "--json"))["rows"]
    verdicts = {(row["name"], row["metric"]): row["verdict"] for row in rows}
    assert verdicts["naps", "wall_time"] == verdicts["breaks", "fails"] == "worse"
    assert verdicts["naps", "peak_memory"] == "same"
    assert verdicts["rewritten", "wall_time"] == "inconclusive"

    flags = ["--case=naps", "--metric=wall_time", "--json"]
    found = json.loads(perfdb("bisect", repo.path, commits[0], commits[2], *flags))
    assert found == {"outcome": "commit", "commits": [commits[1]]}


def test_bisect_names_the_culprit_and_its_author(perfdb, tmp_path):
    repo = CostRepo(tmp_path)
    commits = repo.add(100, 150, 150)
    assert f"{commits[1]} Change 1 (Test Author)" in perfdb("bisect", repo.path, "HEAD~2", "HEAD")
    found = json.loads(perfdb("bisect", repo.path, "HEAD~", "HEAD", "--json"))
    assert found == {"outcome": "not_reproduced", "commits": []}


def test_what_cannot_be_compared_is_refused_with_its_cause(perfdb, tmp_path):
    repo = CostRepo(tmp_path)
    commits = repo.add(100, 100, "broken")
    for arguments, cause in [
        ((tmp_path, "a", "b"), "is not a git repository"),
        ((repo.path, "HEAD~2", "nowhere"), "has no branch, tag or commit 'nowhere'"),
        ((repo.path, "HEAD~2", "HEAD"), f"at commit {commits[2][:12]}, the build of costs"),
        ((repo.path, "HEAD~2", "HEAD~", "--case=absent"), "no case of costs matches"),
    ]:
        assert cause in perfdb("ab", *arguments, code=2)
