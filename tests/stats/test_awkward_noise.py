import numpy as np
import pytest

from perfdb.stats.detection import detect


def test_heavy_tails_raise_nothing_and_hide_no_step(random):
    for _ in range(20):
        values = 100 * np.exp(0.02 * random.standard_t(2, size=200))
        assert detect(values).changes == []
        values[100:] *= 1.15
        assert [abs(c.index - 100) <= 3 for c in detect(values).changes] == [True]


def test_spikes_are_no_changes_and_do_not_widen_the_noise(levels):
    values = levels((100, 120))
    values[[0, 17, 60, 90, 119]] = [500, 1e6, 3, 140, 900]
    analysis = detect(values)
    assert analysis.changes == []
    assert (analysis.level, analysis.noise) == pytest.approx((100, 1), abs=0.4)


@pytest.mark.parametrize(("correlation", "most"), [(0.5, 1), (0.8, 10)])
def test_correlated_noise_seldom_passes_for_a_change(correlated, correlation, most):
    found = sum(len(detect(100 + 3 * correlated(correlation, 200)).changes) for _ in range(20))
    assert found <= most


def test_a_step_is_found_in_correlated_noise(correlated):
    values = 100 + 2 * correlated(0.6, 160) + 15 * (np.arange(160) >= 80)
    assert [change.index for change in detect(values).changes] == [80]


@pytest.mark.parametrize("share", [0.5, 0.3])
@pytest.mark.parametrize("noise", [0, 0.001, 0.01])
def test_flips_between_two_levels_are_labelled_and_are_no_changes(random, levels, share, noise):
    for length in (40, 100, 300):
        values = levels((1, length), noise=noise) * np.where(
            random.random(length) < share, 130, 100
        )
        analysis = detect(values)
        assert analysis.changes == []
        assert analysis.modes == pytest.approx((100, 130), rel=0.01)
        assert analysis.note == "flips between 2 levels"


@pytest.mark.parametrize("stay", [1, 3, 8])
def test_regular_flips_are_no_changes(levels, stay):
    analysis = detect(levels(*[(100, stay), (130, stay)] * (48 // stay)))
    assert analysis.changes == []
    assert analysis.modes == pytest.approx((100, 130), rel=0.02)


def test_three_modes_are_all_named(random, levels):
    analysis = detect(levels((1, 100)) * random.choice([100, 130, 170], size=100))
    assert analysis.modes == pytest.approx((100, 130, 170), rel=0.01)


def test_a_shift_of_both_modes_is_a_change(random, levels):
    values = levels((1, 60), (1.5, 60)) * random.choice([100, 120], size=120)
    assert [change.index for change in detect(values).changes] == [60]


def test_plain_noise_and_steps_have_no_modes(levels):
    assert not any(detect(levels((100, n), noise=0.05)).modes for n in range(8, 100))
    assert detect(levels((100, 30), (130, 30))).modes == ()


def test_a_count_that_is_mostly_zero_raises_nothing(random):
    for _ in range(10):
        assert detect(random.poisson(0.2, size=150)).changes == []
