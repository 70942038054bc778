import numpy as np
import pytest

from perfdb.stats.detection import Tail, detect, detect_tails, rewind


def indices(values):
    return [change.index for change in detect(values).changes]


@pytest.mark.parametrize("new", [130, 50])
def test_a_clear_step_has_one_suspect_its_levels_and_a_reason(levels, new):
    analysis = detect(levels((100, 20), (new, 20)))
    [change] = analysis.changes
    assert (change.earliest, change.index, change.latest, change.kind) == (20, 20, 20, "step")
    assert (change.before, change.after) == pytest.approx((100, new), rel=0.01)
    assert change.low < new - 100 < change.high < change.low + 3
    assert change.reason.startswith("stepped up by" if new > 100 else "stepped down by")
    assert analysis.level == pytest.approx(new, rel=0.01)
    assert analysis.noise == pytest.approx(new / 100, rel=0.3)


def test_ranges_and_intervals_of_subtle_steps_cover_the_truth(levels):
    found = [c for _ in range(60) for c in detect(levels((100, 60), (106, 60), noise=0.03)).changes]
    assert 57 <= len(found) <= 62
    assert np.mean([c.earliest <= 60 <= c.latest for c in found]) > 0.9
    assert np.mean([c.low <= 6 <= c.high for c in found]) > 0.9
    assert 1 <= np.median([c.latest - c.earliest for c in found]) <= 8


@pytest.mark.parametrize("noise", [0, 0.002, 0.008])
def test_two_small_steps_in_a_row_are_both_found(levels, noise):
    changes = detect(levels((1.00, 20), (1.04, 20), (1.08, 20), noise=noise)).changes
    assert [(c.index, c.kind) for c in changes] == [(20, "step"), (40, "step")]
    assert changes[-1].after / changes[0].before == pytest.approx(1.08, abs=0.01)


@pytest.mark.parametrize("length", [4, 6, 20])
def test_a_short_lived_regression_and_its_recovery_are_found(levels, length):
    rise, fall = detect(levels((100, 40), (120, length), (100, 40))).changes
    assert (rise.index, fall.index) == (40, 40 + length)
    assert fall.after == pytest.approx(rise.before, rel=0.01)


def test_a_regression_that_keeps_coming_back_is_found_each_time(levels):
    assert indices(levels(*[(100, 20), (130, 20)] * 4)) == list(range(20, 160, 20))


def test_a_step_to_a_much_noisier_level_is_one_change(levels):
    assert indices(np.append(levels((100, 50)), levels((200, 50), noise=0.1))) == [50]


@pytest.mark.parametrize("level", [0, 5, -3, 1e-300, 1e300])
def test_a_constant_is_unchanged(level):
    analysis = detect([level] * 40)
    assert (analysis.changes, analysis.level, analysis.noise) == ([], level, 0)
    assert analysis.detectable > 0


@pytest.mark.parametrize(("old", "new"), [(0, 5), (5, 0), (-2, 2), (-100, -130), (1000, 1010)])
def test_a_step_between_constants_has_its_exact_size(old, new):
    [change] = detect([old] * 20 + [new] * 2).changes
    assert (change.index, change.before, change.after) == (20, old, new)
    assert change.low == change.high == new - old


def test_a_wobble_after_a_constant_is_no_change():
    assert indices([1000.0] * 30 + [1000.1] * 30) == []


def test_the_unit_makes_no_difference(levels):
    values = levels((100, 50), (108, 30), (95, 50), noise=0.02)
    assert len(indices(values)) == 2
    assert indices(values * 1e-9) == indices(values) == indices(values * 1e12)


@pytest.mark.parametrize("length", range(8))
def test_a_young_series_says_that_it_has_too_little_data(levels, length):
    analysis = detect(levels((100, length)))
    assert (analysis.changes, analysis.detectable) == ([], None)
    assert analysis.note.startswith("not enough data yet")


@pytest.mark.parametrize("noise", [0, 0.001, 0.01, 0.05])
def test_a_step_of_the_size_called_detectable_is_found(levels, noise):
    found = 0
    for _ in range(20):
        past = levels((100, 60), noise=noise)
        size = 1.1 * detect(past).detectable
        found += len(indices(np.append(past, levels((100 + size, 40), noise=noise)))) == 1
    assert found >= 16


@pytest.mark.parametrize("before", [6, 8, 10, 12, 14, 16, 30, 50])
def test_a_clear_step_in_a_young_series_stays_found_as_points_arrive(levels, before):
    values = levels((100, before), (130, 20))
    tails = [Tail(values[:end], rewind(0)) for end in range(before + 2, len(values) + 1)]
    assert {tuple(c.index for c in each.changes) for each in detect_tails(tails)} == {(before,)}


@pytest.mark.parametrize("length", [4, 5])
@pytest.mark.parametrize("before", [12, 20])
def test_a_regression_that_is_soon_reverted_is_not_learned_as_noise(levels, before, length):
    values = levels((100, before), (130, length), (100, 10))
    for end in range(before + length + 2, len(values) + 1):
        assert indices(values[:end]) == [before, before + length]
