import subprocess

import pytest

from testbed.service import PERFDB, Service


@pytest.mark.parametrize("beside_the_service", [False, True])
def test_a_worker_that_no_message_can_reach_says_so(tmp_path, beside_the_service):
    # With a malformed address it ends before it looks for the service.
    service = Service(tmp_path, PERFDB_DATA=str(tmp_path), PERFDB_URL="ftp:")
    if beside_the_service:
        (tmp_path / "perfdb.sqlite3").touch()
    done = subprocess.run(
        [*PERFDB, "worker"], env=service.variables, capture_output=True, text=True, timeout=60
    )
    assert ("REDIS_URL is not set" in done.stderr) != beside_the_service
