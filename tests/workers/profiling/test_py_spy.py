import os
import subprocess

import pytest

from workers.processes.supervisor import Supervisor
from workers.profiling import py_spy


@pytest.fixture
def why_not():
    def run(pid):
        with (
            Supervisor() as supervisor,
            pytest.raises(py_spy.NoProfile) as raised,
            py_spy.sampling(pid, supervisor),
        ):
            pass
        return str(raised.value)

    return run


@pytest.fixture
def not_python():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        yield process.pid


def test_a_host_that_refuses_ptrace_is_named_as_the_cause(
    why_not, not_python, tmp_path, monkeypatch
):
    refusing = tmp_path / "py-spy"
    refusing.write_text("#!/bin/sh\necho 'Permission Denied: Try running again' >&2; exit 1")
    refusing.chmod(0o755)
    monkeypatch.setattr(py_spy, "program", lambda: refusing)
    assert why_not(not_python) == py_spy.REFUSED


def test_only_a_process_that_the_job_started_is_sampled(why_not):
    assert "out of py-spy’s reach" in why_not(os.getpid())
