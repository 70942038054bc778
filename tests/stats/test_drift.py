import numpy as np
import pytest

from perfdb.stats.detection import detect


@pytest.mark.parametrize("noise", [0, 0.003, 0.01])
@pytest.mark.parametrize("end", [115, 85])
def test_a_ramp_is_one_drift_that_spans_it(levels, noise, end):
    shape = np.interp(np.arange(120), [30, 90], [100, end])
    analysis = detect(shape * levels((1, 120), noise=noise))
    [change] = analysis.changes
    assert (change.kind, change.reason[:7]) == ("drift", "drifted")
    assert (change.earliest, change.latest) == pytest.approx((30, 90), abs=7)
    assert (change.before, change.after, analysis.level) == pytest.approx((100, end, end), abs=1)


def test_a_creep_far_below_the_noise_of_one_run_is_found(levels):
    changes = detect(np.linspace(100, 120, 400) * levels((1, 400))).changes
    assert "drift" in {change.kind for change in changes}
    assert all(change.after > change.before for change in changes)
    assert sum(change.after - change.before for change in changes) == pytest.approx(20, abs=5)


@pytest.mark.parametrize("start", range(60, 140, 10))
def test_a_ramp_across_a_block_boundary_is_counted_once(levels, start):
    shape = np.interp(np.arange(260), [start, start + 50], [100, 130])
    changes = detect(shape * levels((1, 260))).changes
    assert len(changes) <= 2
    assert sum(change.after - change.before for change in changes) == pytest.approx(30, abs=3.5)


def test_a_sawtooth_is_a_drift_and_a_step_back(levels):
    shape = np.append(np.linspace(100, 120, 70), np.full(40, 100))
    drift, step = detect(shape * levels((1, 110), noise=0.005)).changes
    assert (drift.kind, step.kind, step.index) == ("drift", "step", 70)
    assert (step.before, step.after) == pytest.approx((120, 100), abs=1.5)


def test_a_second_mode_that_grows_more_common_is_no_drift(random, levels):
    fast = random.random(120) < np.linspace(-0.2, 0.45, 120)
    assert detect(levels((1, 120)) * np.where(fast, 80, 100)).changes == []


def test_a_sagging_noisy_level_does_not_turn_a_step_into_a_drift(levels):
    noisy = levels((56, 70), (53, 30), (50, 20), noise=0.07)
    last = detect(np.append(noisy, levels((40, 35), noise=0.002))).changes[-1]
    assert (last.kind, last.latest) == ("step", 120)
