"""client/pyproject.toml, installed alone."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.support.clone import commit, git, measure

ROOT = Path(__file__).parents[2]
SUITE = {
    "perfdb.toml": '[suites.sums]\nmodule = "sums"\n',
    "sums.py": "from perfdb.harness import case\n\n@case\ndef sums():\n    return int\n",
}


def test_its_project_file_agrees_with_the_services():
    light, full = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT / "client", ROOT)
    )
    assert set(light["dependencies"]) < set(full["dependencies"])
    assert light["optional-dependencies"]["torch"] == full["optional-dependencies"]["torch"]
    for key in ("name", "version", "requires-python", "scripts"):
        assert light[key] == full[key]


def test_it_uploads_checks_and_compares_without_the_services_packages(history, tmp_path_factory):
    home = tmp_path_factory.mktemp("light")
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", home])
    pip = [sys.executable, "-m", "pip", "--python", home / "bin/python", "install", "--quiet"]
    subprocess.check_call([*pip, "--no-compile", "-c", ROOT / "constraints.txt", ROOT / "client"])
    installed = {path.name.split("-")[0].lower() for path in home.glob("lib/*/*/*.dist-info")}
    assert len(installed) <= 25
    assert not installed & {"django", "celery", "matplotlib", "plotly"}

    variables = {name: value for name, value in os.environ.items() if "PYTHON" not in name}
    variables |= {"PERFDB_DATA": str(home / "data"), "PYTHONPROFILEIMPORTTIME": "1"}

    def light(*arguments, code=0):
        command = [home / "bin/perfdb", *arguments]
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        assert done.returncode == code, done.stderr[-2000:]
        return done

    checked = light("check", measure(150), code=1)
    git("checkout", "-q", "main")
    commit()
    uploaded = light("upload", measure(100))
    assert "Stored 1 result" in uploaded.stdout
    assert not any(name in checked.stderr + uploaded.stderr for name in ("scipy", "numpy"))

    for name, text in SUITE.items():
        Path(name).write_text(text)
    git("add", *SUITE)
    head = commit()
    compared = light("ab", ".", head, head, "--budget=0", "--json")
    assert any(row["ratio"] for row in json.loads(compared.stdout)["rows"])

    assert "upload" in light("--help").stdout
    assert "needs a token of scope worker" in light("worker", "--drain", code=2).stderr
    for command in ("up", "manage", "serve", "demo"):
        assert "`pip install .`" in light(command, code=2).stderr
