import subprocess
import sys

import pytest

from tests.conftest import ON_SERVERS


@pytest.mark.database
@pytest.mark.processes
def test_nothing_is_lost_while_each_part_is_killed_in_turn(tmp_path, pytestconfig):
    command = [sys.executable, "-m", "benchmarks.drill", "--short"]
    command += [f"--folder={tmp_path}", *([] if ON_SERVERS else ["--embedded"])]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert (done.returncode, "Nothing was lost." in done.stdout) == (0, True), done
