import pytest

from benchmarks.drill import run_drill
from tests.conftest import ON_SERVERS


@pytest.mark.database
@pytest.mark.processes
def test_nothing_is_lost_while_each_part_is_killed_in_turn(tmp_path):
    assert run_drill(tmp_path, embedded=not ON_SERVERS, outage=0.5, pause=1) == []
