import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.gate_trials import Trial, judge

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def trial(history, *after, better="lower", floor=0.0, base_runs=1):
    history = np.array(history, dtype=float)
    return Trial(history[:-base_runs], history[-base_runs:], np.array(after, float), better, floor)


def verdict(*arguments, **options):
    return judge([trial(*arguments, **options)])[0].verdict


@pytest.fixture
def unchanged(levels):
    def make(count, length=30, runs=1):
        return [trial(levels((100, length)), *levels((100, runs))) for _ in range(count)]

    return make


@pytest.mark.parametrize(
    ("after", "better", "expected"),
    [
        (150, "lower", "worse"),
        (50, "lower", "better"),
        (50, "higher", "worse"),
        (150, "higher", "better"),
        (150, None, "changed"),
        (101, "lower", "same"),
    ],
)
def test_the_verdict_follows_the_direction(levels, after, better, expected):
    assert verdict(levels((100, 20)), after, better=better) == expected


def test_a_judgement_gives_the_values_their_interval_and_what_it_could_have_seen(levels):
    history = levels((100, 80))
    [judgement] = judge([trial(history, 149, 151)])
    assert (judgement.before, judgement.after) == (history[-1], 150)
    assert 44 < judgement.low < 50 < judgement.high < 54
    assert 0.02 < judgement.detectable < 0.04


def test_each_series_is_judged_by_its_own_noise(levels):
    assert verdict(levels((100, 50), noise=0.005), 110) == "worse"
    assert verdict(levels((100, 50), noise=0.1), 110) == "inconclusive"


@pytest.mark.parametrize("length", [5, 12, 30, 100])
@pytest.mark.parametrize("runs", [1, 2, 5])
def test_a_thousand_unchanged_series_pass(unchanged, length, runs):
    judgements = judge(unchanged(1000, length, runs))
    assert not any(each.verdict == "worse" or each.blocks_pass for each in judgements)
    assert sum(each.verdict == "same" for each in judgements) >= 990


@pytest.mark.parametrize(("length", "after"), [(5, 150), (20, 115), (100, 110)])
def test_one_regression_among_a_thousand_fails(unchanged, levels, length, after):
    judgements = judge([trial(levels((100, length)), after), *unchanged(999, length)])
    assert [at for at, j in enumerate(judgements) if j.verdict == "worse"] == [0]


def test_a_second_run_settles_a_doubtful_series_either_way(unchanged, levels):
    history, others = np.append(levels((100, 99)), 100), unchanged(99, 100)

    def first(*after):
        judgement = judge([trial(history, *after), *others])[0]
        return judgement.verdict, judgement.doubtful

    assert first(103.8) == ("inconclusive", True)
    assert first(103.8, 104) == ("worse", False)
    assert first(103.8, 100) == ("same", False)


def test_one_spike_among_two_runs_does_not_fail(levels):
    assert verdict(levels((100, 50)), 300, 100) != "worse"


def test_many_doubtful_series_together_hold_the_run_back(levels):
    trials = [trial(levels((100, 30)), *levels((104, 1))) for _ in range(200)]
    assert sum(j.blocks_pass for j in judge(trials)) > 50


@pytest.mark.parametrize(("length", "needs"), [(1, "4 more runs"), (4, "1 more run ")])
def test_too_little_history_says_how_much_is_missing(levels, length, needs):
    [judgement] = judge([trial(levels((100, length)), 150)])
    assert (judgement.verdict, judgement.low, judgement.detectable) == ("inconclusive", None, None)
    assert needs in judgement.reason


def test_three_runs_of_each_side_need_no_more_history(levels):
    assert verdict(levels((100, 3)), *levels((130, 3)), base_runs=3) == "worse"


@pytest.mark.parametrize(
    ("level", "after", "expected"),
    [
        (0, 0, "same"),
        (0, 5, "worse"),
        (5, 0, "better"),
        (1000, 1000.1, "same"),
        (1000, 1010, "worse"),
    ],
)
def test_constants_and_zeros(level, after, expected):
    assert verdict([level] * 20, after) == expected


def test_a_change_under_the_floor_is_the_same(levels):
    history = levels((100, 30), noise=0.002)
    assert verdict(history, 108, floor=5) == "worse"
    assert verdict(history, 108, floor=10) == "same"


@pytest.mark.parametrize("since", [1, 2, 3, 5, 7, 12, 30])
@pytest.mark.parametrize("level", [140, 70])
def test_a_step_on_the_base_branch_is_not_the_candidates_doing(levels, since, level):
    history = levels((100, 40), (level, since))
    assert verdict(history, level) == "same"
    assert verdict(history, level * 1.25) == (
        "worse" if level > 100 or since > 1 else "inconclusive"
    )


def test_undoing_a_regression_of_the_base_commit_is_better(levels):
    assert verdict(levels((100, 40), (140, 1)), 100) == "better"


@pytest.mark.parametrize("runs", [1, 2, 3])
def test_a_base_that_was_as_lucky_as_earlier_runs_is_not_held_against_the_candidate(levels, runs):
    history = levels((100, 20), (80, 1), (100, 30), (82, 1), (100, 30), (80, 1))
    [judgement] = judge([trial(history, *levels((100, runs)))])
    assert (judgement.verdict, judgement.before) == ("same", pytest.approx(100, abs=1))


def test_a_base_that_was_run_twice_speaks_for_itself(levels):
    assert verdict(levels((100, 40), (70, 2)), 100, base_runs=2) == "worse"


def test_an_old_spike_or_step_does_not_blind_the_gate(levels):
    assert verdict(levels((100, 20), (900, 1), (100, 20)), 115) == "worse"
    assert verdict(levels((200, 6), (100, 8)), 120) == "worse"


def test_the_other_mode_is_no_regression(random, levels):
    history = levels((1, 60)) * random.choice([100, 100, 100, 130], size=60)
    [judgement] = judge([trial(np.append(history, 100), 130, 130)])
    assert (judgement.verdict, judgement.blocks_pass) == ("inconclusive", False)


def test_a_noisy_time_cannot_fall_by_more_than_all_of_it():
    (judgement,) = judge([trial([100, 60, 170, 90, 140, 50, 100], 40)])
    assert -100 < judgement.low < -60 < judgement.high


VALUES = st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=25)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(VALUES, VALUES), min_size=1, max_size=4))
def test_any_finite_values_give_finite_figures(cases):
    judgements = judge([trial(history, *after) for history, after in cases])
    assert len(judgements) == len(cases)
    for j in judgements:
        assert all(
            math.isfinite(figure or 0)
            for figure in (j.before, j.after, j.low, j.high, j.detectable)
        )
