import numpy as np
import pytest

from perfdb.stats.sequential_intervals import paired_shift

NOISES = {
    "normal": lambda chance, size: chance.normal(size=size),
    "heavy tails": lambda chance, size: chance.standard_cauchy(size=size),
    "two modes": lambda chance, size: chance.integers(2, size=size) + chance.normal(0, 0.1, size),
}


def ever_misses(old, new):
    looks = (paired_shift(old[:n], new[:n], 0.05).bounds for n in range(1, len(old) + 1))
    return any(bounds and not bounds[0] <= 0 <= bounds[1] for bounds in looks)


@pytest.mark.parametrize("noise", NOISES)
def test_looking_after_every_round_keeps_to_the_risk(noise):
    values = np.exp(0.02 * NOISES[noise](np.random.default_rng(0), (200, 2, 30)).clip(-999, 999))
    assert sum(ever_misses(old, new) for old, new in values) <= 10


def test_a_wild_round_does_not_hide_a_change():
    new = 1.05 * np.exp(np.random.default_rng(1).normal(0, 0.01, 16))
    new[0] = 30
    shift = paired_shift(np.ones(16), new, 0.05)
    assert 1.02 < shift.ratio(shift.bounds[0]) < 1.05 < shift.ratio(shift.bounds[1]) < 1.09


def test_a_metric_without_noise_is_settled_in_four_rounds():
    assert paired_shift([8] * 3, [10] * 3, 0.05).bounds is None
    shift = paired_shift([8] * 4, [10] * 4, 0.05)
    assert [shift.ratio(bound) for bound in shift.bounds] == pytest.approx([1.25, 1.25])


@pytest.mark.parametrize(
    ("old", "new", "sign", "ratio"),
    [(0, 0, 0, 1), (0, 5, 1, None), (5, 0, -1, 0), (-2, -3, -1, 1.5)],
)
def test_zero_and_negative_values_have_a_direction(old, new, sign, ratio):
    shift = paired_shift([old] * 4, [new] * 4, 0.05)
    assert (np.sign(shift.centre), shift.ratio(shift.centre)) == (sign, ratio)
