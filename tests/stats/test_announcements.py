import numpy as np
import pytest

from perfdb.stats.repeat_detections import Span, match
from perfdb.stats.replay import replay


def announced(values):
    return [(said.change.index, said.seen_at) for said in replay(values)]


@pytest.mark.parametrize("at", [8, 10, 25, 127, 128, 200])
@pytest.mark.parametrize("new", [115, 85])
def test_a_jump_of_fifteen_sigmas_is_announced_once_at_its_second_point(levels, at, new):
    assert announced(levels((100, at), (new, 40))) == [(at, at + 1)]


def test_a_leap_is_announced_even_if_its_points_disagree(levels):
    assert announced(np.append(levels((100, 30)), [150, 260])) == [(30, 31)]


@pytest.mark.parametrize("at", [0, 1, 7, 9, 40, 128])
@pytest.mark.parametrize("spike", [0, 110, 1e9])
def test_a_lone_spike_is_never_announced(levels, at, spike):
    values = levels((100, at + 20))
    values[at] = spike
    assert announced(values) == []


def test_a_subtle_step_waits_for_evidence(levels):
    [(index, seen_at)] = announced(levels((100, 60), (106, 60), noise=0.025))
    assert abs(index - 60) <= 3
    assert 62 < seen_at < 90


def test_a_recovery_is_announced_promptly(levels):
    rise, fall = announced(levels((100, 30), (130, 8), (100, 30)))
    assert (rise, fall) == ((30, 31), (38, 39))


def test_a_withdrawn_change_stays_on_the_list(levels):
    assert announced(levels((100, 30), (130, 2), (100, 60))) == [(30, 31)]


def test_flips_are_never_announced(random, levels):
    assert (
        announced(levels((1, 200)) * np.append([100, 130] * 3, random.choice([100, 130], 194)))
        == []
    )


def test_a_drift_is_not_announced_over_and_over(levels):
    said = replay(np.interp(np.arange(120), [30, 100], [100, 115]) * levels((1, 120)))
    assert 1 <= len(said) <= 2
    assert said[0].seen_at < 75


def test_a_change_matches_one_in_its_direction_that_overlaps_or_is_very_near():
    known = [Span(True, 10, 14), Span(False, 30, 30), Span(True, 50, 50), Span(True, 70, 70)]
    found = [Span(True, 13, 20), Span(True, 30, 30), Span(True, 52, 52), Span(True, 80, 82)]
    assert match(known, found) == {0: 0, 2: 2}


def test_matches_are_one_to_one_and_nearest_first():
    assert match([Span(True, 10, 10)], [Span(True, 8, 8), Span(True, 11, 11)]) == {1: 0}
    assert match([Span(True, 5, 20), Span(True, 9, 11)], [Span(True, 10, 10)]) == {0: 1}
