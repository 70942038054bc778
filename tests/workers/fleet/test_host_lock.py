import threading

import pytest

from workers.fleet.host_lock import HostLock
from workers.processes.supervisor import Stopped

WHOLE = HostLock()


@pytest.mark.parametrize(
    ("first", "second", "together"),
    [
        (WHOLE, HostLock(cards=["GPU-1"]), False),
        (WHOLE, HostLock([0]), False),
        (HostLock([0, 1]), HostLock([1, 2]), False),
        (HostLock([0], ["GPU-1"]), HostLock([1], ["GPU-1"]), False),
        (HostLock([0], ["GPU-1"]), HostLock([1], ["GPU-2"]), True),
    ],
)
def test_only_disjoint_cores_and_cards_run_together(first, second, together, tmp_path, monkeypatch):
    monkeypatch.setenv("PERFDB_LOCKS", str(tmp_path))
    impatient = threading.Event()
    impatient.set()

    def is_free():
        try:
            with second.held(impatient):
                return True
        except Stopped:
            return False

    with first.held(impatient):
        assert is_free() == together
    assert is_free()
