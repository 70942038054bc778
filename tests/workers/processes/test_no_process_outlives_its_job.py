import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from perfdb.measure.errors import PerfdbError
from perfdb.measure.job_specs import Subject, SuiteSpec
from workers.suite_job import Stopped, run_suite_job

# Leaves a child, and a grandchild in a session of its own whose parent has gone.
SPAWN = """
    import os, signal, time

    def spawn(then_sleep):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        read, write = os.pipe()
        if (child := os.fork()) == 0:
            time.sleep(600)
        if os.fork() == 0:
            os.setsid()
            if os.fork() == 0:
                os.write(write, str(os.getpid()).encode())
                time.sleep(600)
            os._exit(0)
        with open(os.environ["PIDS"] + ".part", "w") as file:
            print(os.getpid(), child, os.read(read, 20).decode(), file=file)
        os.rename(file.name, os.environ["PIDS"])
        time.sleep(then_sleep)
"""
WORKER = """
import pathlib, sys
from perfdb.measure.job_specs import Subject, SuiteSpec
from workers.suite_job import run_suite_job
run_suite_job(SuiteSpec(sys.argv[1], Subject("git", sys.argv[2])), cache=pathlib.Path(sys.argv[3]))
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has subreapers")


@pytest.fixture
def pids(tmp_path):
    return tmp_path / "pids"


@pytest.fixture
def spec(repo, pids):
    def make(suite, sleep=600, timeout=60):
        call = f"""python -c 'import spawn; spawn.spawn({sleep})'"""
        repo.commit(
            {
                "spawn.py": SPAWN,
                "cases.py": f"""
                    import spawn
                    from perfdb.harness import case
                    work = case(name="work")(lambda: spawn.spawn({sleep}) or (lambda: None))
                """,
                "perfdb.toml": f"""
                    [suites]
                    module = {{module = "cases", env.PIDS = "{pids}"}}
                    command = {{command = "{call}", env.PIDS = "{pids}"}}
                    build = {{build = "{call}", command = "true", env.PIDS = "{pids}"}}
                """,
            }
        )
        return SuiteSpec(suite, Subject("git", str(repo.path)), timeout=timeout)

    return make


@pytest.mark.parametrize("suite", ["module", "command"])
def test_when_the_worker_is_killed(suite, spec, pids, repo, tmp_path, eventually, running):
    spec(suite)
    command = [sys.executable, "-c", WORKER, suite, repo.path, tmp_path / "cache"]
    with subprocess.Popen(command, start_new_session=True) as worker:
        try:
            eventually(pids.exists)
            assert list(map(running, pids.read_text().split())) == [True] * 3
        finally:
            os.killpg(worker.pid, signal.SIGKILL)
    eventually(lambda: not any(map(running, pids.read_text().split())))


@pytest.mark.parametrize("suite", ["module", "command", "build"])
def test_when_the_job_is_stopped(suite, spec, pids, tmp_path, eventually, running):
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        job = pool.submit(run_suite_job, spec(suite), cache=tmp_path / "cache", stop=stop)
        eventually(pids.exists)
        stop.set()
        with pytest.raises(Stopped):
            job.result(30)
    assert not any(map(running, pids.read_text().split()))


def test_when_the_job_ends_well(spec, pids, tmp_path, running, brief):
    outcome = run_suite_job(spec("module", sleep=0), cache=tmp_path / "cache")
    assert outcome.documents[0].entries[0].samples
    assert not any(map(running, pids.read_text().split()))


def test_when_a_command_runs_out_of_time(spec, pids, tmp_path, running):
    with pytest.raises(PerfdbError, match="time limit of 5 s"):
        run_suite_job(spec("command", timeout=5), cache=tmp_path / "cache")
    assert not any(map(running, pids.read_text().split()))
