"""Verdicts and alerts on hosts that vary from run to run."""

import numpy as np
import pytest

from perfdb.results.models import Run
from tests.support.runs import metric, run

NAMES = [f"b{n:02}" for n in range(12)]
ONE, MOST, REST = NAMES[:1], NAMES[:8], NAMES[8:]


class Suite:
    """Twelve benchmarks with 0.4% noise, on main."""

    def __init__(self, api, names=NAMES):
        self.api, self.names, self.random = api, names, np.random.default_rng(3)
        self.commits = self.pulls = 0

    def values(self, host=1.0, changed=(), by=1.0):
        return {
            name: (n + 1) * host * (by if name in changed else 1) * self.random.normal(1, 0.004)
            for n, name in enumerate(self.names)
        }

    def hosts(self, count=30, sigma=0.12):
        return np.exp(sigma * self.random.normal(size=count).clip(-2, 2)).tolist()

    def push(self, runs, cpus=None):
        systems = (
            [{"system": {"cpu": {"model": cpu}}} for cpu in cpus] if cpus else [{}] * len(runs)
        )
        numbered = enumerate(zip(runs, systems, strict=True), self.commits + 1)
        self.api.post_run([run(n, values, **system) for n, (values, system) in numbered])
        self.commits += len(runs)

    def check(self, *runs, cpu=None):
        self.pulls += 1
        commit = {"id": f"pr{self.pulls}", "parents": [f"c{self.commits}"]}
        for values in runs:
            document = run(0, values, branch=commit["id"], commit=commit)
            answer = self.api.send(
                "runs/", document | ({"system": {"cpu": {"model": cpu}}} if cpu else {})
            )
        return self.api.get(f"runs/{answer['id']}/comparison/")

    def alerted(self):
        return {
            alert["first_bad"]: sorted({change["name"] for change in alert["changes"]})
            for alert in self.api.alerts()
        }


@pytest.fixture
def suite(api):
    return Suite(api)


@pytest.fixture
def varying(suite):
    """Each run as a whole varies by 12%."""
    suite.push([suite.values(host) for host in suite.hosts()])
    return suite


def named(comparison, verdict):
    return sorted(row["name"] for row in comparison["rows"] if row["verdict"] == verdict)


def test_one_slower_benchmark_fails_on_any_usual_host(varying):
    for host in (0.85, 1, 1.2):
        comparison = varying.check(varying.values(host, ONE, 1.2))
        assert (comparison["verdict"], named(comparison, "worse")) == ("regression", ONE)
        assert comparison["rows"][0]["change"] == pytest.approx(0.2, abs=0.03)
        assert len(named(comparison, "same")) == 11


def test_a_usual_slow_host_passes_and_is_put_into_words(suite):
    suite.push([suite.values(host) for host in [*suite.hosts(), 1]])
    comparison = suite.check(suite.values(1.2))
    assert (comparison["verdict"], named(comparison, "same")) == ("pass", NAMES)
    assert all(row["low"] <= 0 <= row["high"] < 0.03 for row in comparison["rows"])
    assert comparison["detectable"] < 0.05
    host, limit = comparison["notes"]
    assert "The host was 20% slower" in host and "slowdown of the whole suite" in limit


@pytest.mark.parametrize(("factor", "verdict"), [(1.5, "inconclusive"), (3, "regression")])
def test_a_slowdown_of_the_whole_suite_is_not_taken_for_a_host(varying, factor, verdict):
    comparison = varying.check(varying.values(factor))
    assert comparison["verdict"] == verdict
    assert all(row["change"] > 0.15 for row in comparison["rows"])
    assert "The suite as a whole is" in comparison["notes"][-1]


def test_runs_that_agree_settle_a_slowdown_of_the_whole_suite(varying):
    runs = [varying.values(1.7 * host) for host in (1.05, 0.95, 1, 1.1)]
    assert varying.check(runs[1])["verdict"] == "inconclusive"
    assert varying.check(*runs)["verdict"] == "regression"


def test_on_a_quiet_host_a_small_slowdown_of_everything_fails(suite):
    suite.push([suite.values() for _ in range(30)])
    assert named(suite.check(suite.values(1.05)), "worse") == NAMES


@pytest.mark.parametrize("sigma", [0, 0.12])
@pytest.mark.parametrize(("by", "verdict"), [(1.6, "worse"), (0.6, "better")])
def test_a_change_in_most_of_a_suite_leaves_the_rest_the_same(suite, sigma, by, verdict):
    suite.push([suite.values(host) for host in suite.hosts(sigma=sigma)])
    comparison = suite.check(suite.values(1, MOST, by))
    assert (named(comparison, verdict), named(comparison, "same")) == (MOST, REST)


@pytest.mark.parametrize(("host", "by"), [(1, 1.2), (0.95, 1.3), (1.05, 0.8)])
def test_where_either_part_of_a_suite_may_have_changed_neither_is_blamed(varying, host, by):
    comparison = varying.check(varying.values(host, MOST, by))
    assert (comparison["verdict"], named(comparison, "inconclusive")) == ("inconclusive", NAMES)
    assert "either part" in comparison["rows"][0]["reason"]


def test_more_runs_settle_which_part_of_a_suite_changed(varying):
    comparison = varying.check(*(varying.values(h, MOST, 1.2) for h in (1, 0.95, 1.05, 1, 1.02)))
    assert (named(comparison, "worse"), named(comparison, "same")) == (MOST, REST)


@pytest.mark.parametrize("runs", [5, 8])
def test_five_runs_are_enough_to_take_the_host_off(suite, runs):
    suite.push([suite.values(host) for host in suite.hosts(runs)])
    assert named(suite.check(suite.values(1.1, ONE, 1.2)), "worse") == ONE
    assert suite.check(suite.values(1.1))["verdict"] == "pass"
    assert suite.check(suite.values(2))["verdict"] != "pass"


def test_a_lasting_slowdown_of_the_whole_suite_shows_between_two_commits(varying):
    varying.push([varying.values(1.18 * host) for host in varying.hosts()])
    for after in ("c55", "c60"):
        comparison = varying.api.get(f"compare/?before=c10&after={after}")
        assert comparison["verdict"] != "pass" and named(comparison, "same") == []


def test_a_slowdown_of_the_whole_base_is_not_the_pull_requests_doing(varying):
    varying.push([varying.values(3)])
    assert varying.check(varying.values(3.1))["verdict"] == "pass"
    assert named(varying.check(varying.values(1)), "better") == NAMES


def test_memory_does_not_follow_a_slow_host(suite):
    def values(host, size=1000):
        return suite.values(host) | {"memory": metric(size, "B")}

    suite.push([values(host) for host in suite.hosts()])
    assert suite.check(values(1.2))["verdict"] == "pass"
    assert named(suite.check(values(1.2, 1200)), "worse") == ["memory"]


def test_rates_fall_on_a_slow_host(suite):
    def values(*arguments):
        return {name: metric(1 / time, "ops/s") for name, time in suite.values(*arguments).items()}

    suite.push([values(host) for host in suite.hosts()])
    assert named(suite.check(values(1.2, ONE, 1.2)), "worse") == ONE


@pytest.mark.parametrize("count", [1, 2])
def test_a_suite_of_one_or_two_is_judged_series_by_series(api, count):
    suite = Suite(api, NAMES[:count])
    suite.push([suite.values(host) for host in suite.hosts(sigma=0.01)])
    assert suite.check(suite.values())["verdict"] == "pass"
    assert named(suite.check(suite.values(1.1)), "worse") == NAMES[:count]
    suite.push([suite.values(1.1) for _ in range(5)])
    assert suite.alerted() == {"c31": NAMES[:count]}


@pytest.mark.parametrize("factor", [1.25, 0.8])
def test_unknown_hardware_is_named_and_not_blamed_on_the_code(suite, factor):
    suite.push([suite.values() for _ in range(30)], ["EPYC"] * 30)
    comparison = suite.check(suite.values(factor), cpu="Xeon")
    assert (comparison["verdict"], named(comparison, "inconclusive")) == ("inconclusive", NAMES)
    assert "Xeon" in comparison["reason"] and "Xeon" in comparison["notes"][0]
    assert suite.check(suite.values(), cpu="Xeon")["verdict"] == "pass"
    assert named(suite.check(suite.values(factor, ONE, 4), cpu="Xeon"), "worse") == ONE


@pytest.mark.parametrize("count", [1, 12])
def test_a_pool_of_two_cpu_models_hides_nothing_and_raises_no_alert(api, count):
    suite = Suite(api, NAMES[:count])
    cpus = suite.random.choice(["fast", "slow"], 30).tolist()
    suite.push([suite.values(1.3 if cpu == "slow" else 1) for cpu in cpus], cpus)
    assert named(suite.check(suite.values(1, ONE, 1.15), cpu="fast"), "worse") == ONE
    assert suite.check(suite.values(1.3), cpu="slow")["verdict"] == "pass"
    assert named(suite.check(suite.values(1.3), cpu="fast"), "worse") == NAMES[:count]
    assert suite.alerted() == {}


def test_a_move_to_slower_hardware_raises_no_alert_but_a_slowdown_there_does(suite):
    suite.push([suite.values() for _ in range(30)], ["EPYC"] * 30)
    for number in range(8):
        suite.push([suite.values(1.25, ONE, 1.1 if number >= 5 else 1)], ["Xeon"])
    assert suite.alerted() == {"c36": ONE}


@pytest.mark.parametrize("runs", [1, 2, 4, 8])
def test_a_past_regression_is_not_noise(suite, runs):
    factors = [1] * 20 + [1.3] * runs + [1] * 10
    suite.push([suite.values(1, ONE, by) for by in factors])
    assert named(suite.check(suite.values(1, ONE, 1.3)), "worse") == ONE


@pytest.mark.parametrize("runs", [1, 3, 6])
def test_a_past_slowdown_of_the_whole_suite_is_no_usual_host(suite, runs):
    factors = [1] * 20 + [1.5] * runs + [1] * 10
    suite.push(
        [suite.values(by * host) for by, host in zip(factors, suite.hosts(36, 0.03), strict=False)]
    )
    assert suite.check(suite.values(1.5))["verdict"] != "pass"


def test_a_small_lasting_step_is_found_on_varying_hosts(varying):
    varying.push([varying.values(host, ONE, 1.05) for host in varying.hosts(6)])
    assert varying.alerted() == {"c31": ONE}
    assert varying.api.alerts()[0]["size"] == pytest.approx(0.05, abs=0.01)


def test_a_lasting_slowdown_of_the_whole_suite_raises_an_alert(varying):
    varying.push([varying.values(2 * host) for host in varying.hosts(8)])
    assert varying.alerted() == {"c31": NAMES}


@pytest.mark.parametrize("runs", [3, 8, 30])
def test_a_speedup_of_most_of_a_suite_raises_no_alert_for_the_rest(varying, runs):
    varying.push([varying.values(host, MOST, 0.8) for host in varying.hosts(runs)])
    assert varying.alerted() == {}


def test_each_run_records_how_slow_its_host_was(suite):
    hosts = suite.hosts()
    suite.push([suite.values(host) for host in hosts])
    factors = Run.objects.order_by("id").values_list("host_factor", flat=True)
    assert list(factors) == pytest.approx(np.array(hosts) / np.median(hosts), rel=0.01)


def sampled(value, *factors):
    return {"samples": [value * factor for factor in factors or (0.99, 1, 1, 1.01, 1.02)]}


@pytest.fixture
def with_samples(suite):
    suite.push([{name: sampled(v) for name, v in suite.values().items()} for _ in range(30)])
    return suite


def test_disturbed_samples_hold_a_verdict_back_until_a_second_run_agrees(with_samples):
    suite = with_samples
    disturbed = {ONE[0]: sampled(1, 1, 1.2, 1.5, 1.9, 2.4)}
    comparison = suite.check(suite.values() | disturbed)
    assert (comparison["verdict"], named(comparison, "inconclusive")) == ("inconclusive", ONE)
    assert "best sample" in comparison["rows"][0]["reason"] and comparison["rows"][0]["low"] <= 0
    assert named(suite.check(suite.values() | {ONE[0]: sampled(1.5)}), "worse") == ONE
    assert named(suite.check(*(suite.values() | disturbed for _ in range(2))), "worse") == ONE


def test_disturbed_samples_hold_an_alert_back_until_the_slowdown_lasts(with_samples):
    suite = with_samples
    disturbed = {ONE[0]: sampled(1, 1, 1.2, 1.5, 1.9, 2.4)}
    suite.push([suite.values() | disturbed for _ in range(3)])
    assert suite.alerted() == {}
    suite.push([suite.values() | disturbed])
    assert suite.alerted() == {"c31": ONE}


@pytest.mark.parametrize("size", [1, 12])
@pytest.mark.parametrize("earlier", [3, 5])
def test_a_large_step_in_a_very_short_history_is_found_and_decides_a_comparison(api, size, earlier):
    suite = Suite(api, NAMES[:size])
    suite.push([suite.values(1, ONE, 1 if n < earlier else 3.3) for n in range(earlier + 5)])
    assert suite.alerted() == {f"c{earlier + 1}": ONE}
    assert named(api.get(f"compare/?before=c1&after=c{earlier + 5}"), "worse") == ONE
