import os
import sys
from pathlib import Path

import pytest

from perfdb.cli.main import main
from tests.support.clone import commit, git


@pytest.fixture
def perfdb(live_server, project, make_token, tmp_path, monkeypatch, capfd):
    """Runs the command in a new repository, and gives its exit code, stdout and stderr."""
    for name in ("GITHUB_ACTIONS", "GITLAB_CI", "BUILDKITE", "JENKINS_URL", "JENKINS_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("PERFDB_URL", live_server.url)
    monkeypatch.setenv("PERFDB_TOKEN", make_token(project, "upload"))
    monkeypatch.setenv("PERFDB_PROJECT", project.slug)
    monkeypatch.chdir(tmp_path)
    git("init", "-q", "-b", "main")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["perfdb", *map(str, arguments)])
        with pytest.raises(SystemExit) as exited:
            main()
        return exited.value.code, *capfd.readouterr()

    return run


@pytest.fixture
def history(perfdb, monkeypatch):
    """Twenty quiet commits of main at about 100 s, then a branch."""
    with monkeypatch.context() as past:
        past.setenv("GIT_COMMITTER_DATE", "2025-01-01T00:00:00Z")
        rows = [f"{commit()[:9]},load,wall_time,{100 + (n % 3 - 1) / 2},s\n" for n in range(20)]
    Path("history.csv").write_text("commit,name,metric,value,unit\n" + "".join(rows))
    assert perfdb("import", "history.csv")[0] == 0
    git("checkout", "-q", "-b", "topic")
    commit()
