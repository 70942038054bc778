import numpy as np
import pytest

from perfdb.charts.thinning import thin


def test_a_short_line_stays_whole():
    assert thin([3.0, 1.0, 2.0, 5.0], 2).tolist() == [0, 1, 2, 3]
    assert thin([], 2).tolist() == []


def test_every_spike_stays_even_where_several_share_a_column():
    values = np.random.default_rng(0).normal(100, 1, 20_000)
    spikes = {7001: 150, 7010: 130, 7020: 120, 7030: 60, 15_000: 90}
    values[list(spikes)] = list(spikes.values())
    kept = thin(values, 400)
    assert {0, 19_999, *spikes} <= set(kept.tolist())
    assert len(kept) < 850


@pytest.mark.parametrize("step", [1, 10_024, 19_999])
def test_a_step_keeps_its_place(step):
    values = np.where(np.arange(20_000) < step, 1.0, 2.0)
    kept = thin(values, 400)
    assert kept[values[kept] == 2][0] - kept[values[kept] == 1][-1] <= 50
