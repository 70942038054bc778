"""The noise model of a whole suite, on arrays."""

import math

import numpy as np
import pytest

from perfdb.stats.detection import rewind
from perfdb.stats.gate import GateInput, SharedHistory, judge
from perfdb.stats.model import Runs, Traits, adjust
from perfdb.stats.row_verdicts import Criteria
from perfdb.stats.suite_detection import detect_suite

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def timings(count):
    return Traits(np.ones(count, int), np.arange(count))


def unnamed(values):
    return Runs(values, [""] * values.shape[1])


def changes(runs, traits):
    tails = [(np.flatnonzero(~np.isnan(row)), rewind(0)) for row in runs.values]
    return [each.changes for each in detect_suite(adjust(runs, traits), traits.signs, tails)]


def test_benchmarks_may_respond_to_hosts_differently(random):
    speed, memory = random.normal(0, 0.15, (2, 600))
    effects = np.outer(random.uniform(0.3, 1.7, 40), speed) + np.outer(np.arange(40) % 2, memory)
    values = np.exp(effects + random.normal(0, 0.01, effects.shape))
    adjusted = adjust(unnamed(values), timings(40))
    assert np.log(adjusted.values).std(axis=1).max() < 0.02


def test_runs_that_do_not_move_as_a_whole_are_left_as_measured(random):
    values = random.normal(1, 0.05, (30, 100))
    adjusted = adjust(unnamed(values), timings(30))
    assert (adjusted.values == values).all() and np.isnan(adjusted.host_factors).all()


def test_the_metrics_of_one_case_do_not_explain_each_other_away(random):
    values = np.tile(random.normal(1, 0.05, 60), (6, 1)) * random.normal(1, 0.001, (6, 60))
    assert (adjust(unnamed(values), Traits(np.ones(6, int), np.zeros(6))).values == values).all()


@pytest.mark.parametrize(("count", "factor"), [(1, 1.05), (5, 1.1), (8, 1.3), (8, 0.75)])
def test_only_the_series_that_changed_have_a_change(random, count, factor):
    values = np.exp(random.normal(0, 0.12, 50)) * random.normal(1, 0.004, (12, 50))
    values[:count, 30:] *= factor
    found = changes(unnamed(values), timings(12))
    assert [[change.index for change in each] for each in found] == [[30]] * count + [[]] * (
        12 - count
    )
    assert found[0][0].after / found[0][0].before == pytest.approx(factor, abs=0.01)


def awkward_suite(random):
    count, runs = random.choice([1, 2, 3, 5, 20]), random.choice([2, 3, 6, 9, 12, 20, 70, 300])
    hosts = random.normal(0, random.choice([0, 0.1, 3]), runs)
    values = np.exp(hosts + random.normal(0, random.choice([0, 0.01, 0.5]), (count, runs)))
    for row in values:
        start = random.integers(runs)
        row[start : start + random.choice([1, 3, runs])] *= random.choice(
            [1, 1, 1, 1.5, 0, -1, 1e300, 1e-300]
        ) / random.choice([1, 1e8])
    gaps = random.random(values.shape) < random.choice([0, 0.1, 0.8])
    gaps[:, [0, -1]] = False
    values = np.where(gaps, np.nan, values)
    hardware = random.choice([["", ""], ["", "a"], ["a", "b"]])[random.integers(2, size=runs)]
    signs = random.choice([[1, 1, 1], [1, -1, 0]])[random.integers(3, size=count)]
    return Runs(values, hardware.tolist()), Traits(signs, np.arange(count))


@pytest.mark.parametrize("seed", range(4))
def test_awkward_suites_give_finite_figures_that_agree_with_their_verdicts(seed):
    random = np.random.default_rng(seed)
    for _ in range(15):
        with np.errstate(over="ignore"):
            runs, traits = awkward_suite(random)
        runs = Runs(runs.values.clip(-1e308, 1e308), runs.hardware)
        for change in (change for found in changes(runs, traits) for change in found):
            assert all(map(math.isfinite, (change.before, change.after, change.low, change.high)))

        count, end = runs.values.shape
        base = random.integers(end - 1)
        parts = [slice(base), slice(base, base + 1), slice(max(end - 2, base + 1), end)]
        earlier, before, after = (Runs(runs.values[:, at], runs.hardware[at]) for at in parts)
        criteria = Criteria(traits.signs, random.choice([0, 0, 0.1], count), count)
        lineage = SharedHistory(runs, base, end - 1) if random.random() < 0.5 else None
        for row in judge(GateInput(earlier, before, after, traits, criteria, False, lineage))[0]:
            figures = (row.before, row.after, row.low or 0, row.high or 0, row.detectable or 0)
            assert all(map(math.isfinite, figures))
            if row.low is not None:
                assert row.low <= row.after - row.before <= row.high
                assert row.verdict != "inconclusive" or row.low <= 0 <= row.high
