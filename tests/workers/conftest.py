import textwrap
import time

import psutil
import pytest

from testbed.repos import Repo
from workers import sysinfo
from workers.processes.supervisor import Supervisor
from workers.running import sampling
from workers.running.selection import Selection
from workers.subjects.prepare import find_local
from workers.subjects.target import RunOptions
from workers.suite_job import run_suite

PREAMBLE = "import os, sys, time\nfrom perfdb.harness import Skip, Work, case\n"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not sysinfo.gpus():
        pytest.skip("there is no GPU")


@pytest.fixture
def brief(monkeypatch):
    """The real method, with as little measuring as it allows."""
    for size, plan in list(sampling.PLANS.items()):
        monkeypatch.setitem(
            sampling.PLANS, size, sampling.SamplingPlan(plan.processes, 0, 1e-4, 2, 2, 0)
        )


@pytest.fixture
def write_suite(tmp_path):
    def write(source):
        (tmp_path / "cases.py").write_text(PREAMBLE + textwrap.dedent(source))
        return find_local("cases.py", tmp_path)

    return write


@pytest.fixture
def measure(write_suite, brief):
    """Run the cases in a text, and give the outcome."""

    def run(source, size="smoke", device="cpu", profile=False, timeout=120):
        with Supervisor(timeout=timeout) as supervisor:
            target, options = write_suite(source), RunOptions(size, device)
            return run_suite(target, options, supervisor, Selection(), profile)

    return run


@pytest.fixture
def entries(measure):
    """Run the cases in a text, and give their entries by name."""
    return lambda *args, **options: {
        entry.name: entry for entry in measure(*args, **options).documents[0].entries
    }


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "a repo")


@pytest.fixture
def eventually():
    def wait(condition):
        deadline = time.monotonic() + 30
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return result

    return wait


@pytest.fixture
def running():
    def is_running(pid):
        try:
            return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return is_running
