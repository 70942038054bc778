"""`perfdb ci` as a real process, on projects whose costs are exact, so no test reads a clock."""

import json
import os
import subprocess
import sys

import pytest

from testbed.repos import Repo

CI_VARIABLES = ("CI", "GITHUB_", "GITLAB_", "BUILDKITE", "JENKINS_", "PERFDB_", "DJANGO_")


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


@pytest.fixture
def ci(repo, tmp_path):
    """Gives the finished process, with the parsed `answer` and its `rows` by name."""

    def run(*arguments, code, cwd=None, as_json=True, subcommand="ci", **variables):
        own = {k: v for k, v in os.environ.items() if not k.startswith(CI_VARIABLES)}
        # With it, pytest-benchmark would take itself to be under xdist, and measure nothing.
        own.pop("PYTEST_XDIST_WORKER", None)
        own |= {"PERFDB_DATA": str(tmp_path / "data"), "GIT_CONFIG_GLOBAL": os.devnull}
        own["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), own["PATH"]])  # noqa: PTH120
        variables = {name: str(value) for name, value in variables.items()}
        if "PYTHONPATH" in variables and "PYTHONPATH" in own:
            variables["PYTHONPATH"] += os.pathsep + own["PYTHONPATH"]
        flags = ["--json"] * as_json
        done = subprocess.run(
            [sys.executable, "-P", "-m", "perfdb", subcommand, *flags, *map(str, arguments)],
            cwd=cwd or repo.path,
            env=own | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode in ((0, 1, 3) if code is None else (code,)), (
            done.stdout + done.stderr
        )
        if as_json and code != 2:
            done.answer = json.loads(done.stdout)
            rows = done.answer["rows"]
            done.rows = {row["name"]: row for row in rows if row["metric"] != "fails"}
        return done

    return run
