import math
from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perfdb.stats.detection import Tail, Window, detect, detect_tails, rewind

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@st.composite
def histories(draw):
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    length = int(random.integers(0, 600))
    steps = random.normal(0, 0.15, length) * (random.random(length) < random.choice([0, 0.02, 0.1]))
    slopes = np.full(length, random.choice([0, 0, 0.001]))
    noise = random.choice([0, 0.01, 0.05]) * random.standard_t(3, length)
    values = 100 * np.exp((steps + slopes).cumsum() + noise)
    return draw(st.sampled_from([values, values.round(-1), values - 100]))


def tail(history, first_new):
    window = rewind(first_new)
    return Tail(history[window.start :], window)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(histories(), st.floats(0, 1)), min_size=1, max_size=6))
def test_tails_in_any_company_agree_exactly_with_the_whole_history(cases):
    tails = [tail(history, int(share * len(history))) for history, share in cases]
    for (history, _), end, analysis in zip(cases, tails, detect_tails(tails), strict=True):
        whole = detect(history)
        later = [change for change in whole.changes if change.index >= end.window.settled]
        assert analysis == replace(whole, changes=later)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(histories(), histories(), st.floats(0, 1))
def test_later_points_never_alter_a_settled_change(history, other, share):
    first_new = int(share * len(history))
    settled = rewind(first_new).settled
    old, new = (
        [change for change in detect(values).changes if change.index < settled]
        for values in (history, np.append(history[:first_new], other))
    )
    assert old == new


FLOATS = st.floats(allow_nan=False, allow_infinity=False)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(FLOATS, FLOATS, st.integers(1, 25)), max_size=8))
def test_any_finite_values_give_finite_and_orderly_findings(parts):
    values = [value for one, two, times in parts for value in [one] * times + [two] * (times // 2)]
    analysis = detect(values)
    assert all(map(math.isfinite, [analysis.level, analysis.noise, analysis.detectable or 0]))
    for change in analysis.changes:
        assert all(map(math.isfinite, astuple(change)[:7]))
        assert 0 < change.earliest <= change.index <= change.latest < len(values)
        assert change.low <= change.high


def test_a_new_point_needs_only_a_short_tail():
    assert rewind(0) == Window(0, 0)
    assert max(newest + 1 - rewind(newest).start for newest in range(5000)) <= 224


def test_a_step_is_found_once_wherever_it_falls_in_a_block(levels):
    places = range(56, 300)
    tails = [tail(levels((100, at), (115, 340 - at)), 0) for at in places]
    found = [[change.index for change in analysis.changes] for analysis in detect_tails(tails)]
    assert found == [[at] for at in places]


def test_a_very_long_history(levels):
    values = levels(*[(100, 5000), (120, 5000)] * 6)
    assert [change.index for change in detect(values).changes] == list(range(5000, 60_000, 5000))
