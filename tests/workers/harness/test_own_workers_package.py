"""The harness leaves the name `workers` to the repository under test."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from perfdb.measure.experiments import ExperimentSpec, TargetSeries
from perfdb.measure.job_specs import Subject, SuiteSpec
from workers.experiments.experiment_job import run_experiment
from workers.processes.supervisor import Supervisor
from workers.running.harness_process import HarnessProcess
from workers.subjects.prepare import built_in
from workers.subjects.target import RunOptions
from workers.suite_job import BuildFailed, run_suite_job

FILES = {
    "perfdb.toml": '[suites.own]\nmodule = "workers.bench"\n',
    "workers/suite_job.py": "def work():\n    return sum(range(100))\n",
    "workers/bench.py": """
        from perfdb.harness import case
        from workers.suite_job import work

        @case
        def own():
            return work
    """,
}
PACKAGE = {"workers/__init__.py": ""}


@pytest.fixture
def bare_python(tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    return tmp_path / "bare/bin/python"


def run_on_worker(repo, tmp_path):
    spec = SuiteSpec("own", Subject(**repo.subject))
    return run_suite_job(spec, cache=tmp_path / "cache").documents[0].entries


@pytest.mark.parametrize("package", [PACKAGE, {}], ids=["regular", "namespace"])
def test_a_worker_measures_it(repo, tmp_path, package):
    repo.commit(FILES | package)
    (entry,) = run_on_worker(repo, tmp_path)
    assert entry.wall_time > 0


def test_bench_and_ab_measure_it_even_with_the_repository_on_the_path(repo, tmp_path):
    repo.commit(FILES | PACKAGE)

    def perfdb(*arguments):
        command = [sys.executable, "-m", "perfdb", *arguments]
        variables = os.environ | {"PERFDB_DATA": str(tmp_path / "data")}
        return subprocess.check_output(command, cwd=repo.path, env=variables, text=True)

    assert "1 measured, 0 failed" in perfdb("bench")
    rows = json.loads(perfdb("ab", ".", "HEAD", "HEAD", "--budget=0", "--json"))["rows"]
    assert any(row["name"] == "own" and row["ratio"] for row in rows)


def test_a_built_in_suite_loads_in_an_interpreter_without_perfdb(bare_python):
    packages = next(Path(bare_python).parents[1].glob("lib/*/site-packages"))
    (packages / "torch.py").write_text("raise SystemError('the suite got as far as torch')")
    with Supervisor() as supervisor, pytest.raises(BuildFailed, match="as far as torch"):
        HarnessProcess(built_in("cast", bare_python), RunOptions(), supervisor)


@pytest.mark.parametrize(
    "line", ["from workers.harness import case", "from workers import harness"]
)
@pytest.mark.parametrize("bare", [False, True])
def test_the_old_import_names_the_upgrade_step(repo, tmp_path, bare_python, line, bare):
    python = f'python = "{bare_python}"' if bare else ""
    repo.commit({"perfdb.toml": f'[suites.own]\nmodule = "old"\n{python}', "old.py": line})
    with pytest.raises(BuildFailed, match=r"now perfdb\.harness; change the import"):
        run_on_worker(repo, tmp_path)


def test_an_experiment_across_the_upgrade_says_why_it_measured_nothing(repo, tmp_path):
    old = repo.commit(FILES | PACKAGE | {"workers/bench.py": "from workers.harness import case"})
    new = repo.commit(FILES)
    target_series = [TargetSeries("own", {}, "wall_time")]
    spec = ExperimentSpec("confirm", "own", Subject(**repo.subject), old, new, target_series)
    assert "now perfdb.harness" in run_experiment(spec, cache=tmp_path / "cache")[0].problem
