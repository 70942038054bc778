"""What the pages show of a suite whose hosts vary from run to run."""

import numpy as np
import pytest

from perfdb.alerts.models import Alert
from perfdb.notify import emails
from perfdb.results import adjusted_values, host_effects, trends
from perfdb.results.models import Run
from tests.results.test_hosts import NAMES, ONE, Suite
from tests.support.runs import metric, run

OVERVIEW = "/p/demo/"


@pytest.fixture
def suite(api):
    """Runs vary by 12%, and the latest met a host that was 30% slower."""
    suite = Suite(api)
    hosts = suite.hosts(39)
    hosts = [*(hosts / np.median(hosts)).tolist(), 1.3]
    suite.push([suite.values(host) | {"memory": metric(1000, "B")} for host in hosts])
    return suite


def chart(client, series, query=""):
    return client.get(f"/p/demo/series/{series['id']}/chart.json?{query}").json()


def scatter(values):
    return np.std(np.log(values))


def test_a_chart_is_as_measured_until_asked_and_overlays_adjust_too(suite, api, admin):
    series, overlay = api.series("b00"), f"overlay={api.series('b01')['id']}"
    measured = chart(admin, series, overlay)
    assert not measured["caption"] and all(scatter(line["y"]) > 0.08 for line in measured["lines"])
    found = chart(admin, series, f"{overlay}&values=adjusted")
    assert found["caption"] and all(scatter(line["y"]) < 0.01 for line in found["lines"])
    image = f"series/{series['id']}/chart.svg"
    assert "Adjusted for the host" not in api.request("GET", image).text
    assert "Adjusted for the host" in api.request("GET", f"{image}?values=adjusted").text
    assert admin.get(f"{series['url']}?values=smooth").status_code == 400


def test_a_slow_host_is_put_into_words(suite, api, admin):
    series, latest = api.series("b00"), api.list("runs/?commit=c40")[0]
    assert latest["host_factor"] == pytest.approx(1.3, abs=0.03)
    words = f"{latest['host_factor'] - 1:.0%} slower than usual"
    assert chart(admin, series)["lines"][0]["hosts"][str(latest["id"])] == words
    page = admin.get(series["url"]).text
    assert f"host was {words}" in page and "without the host" in page
    assert f"host was {words}" in admin.get(latest["url"]).text


def test_memory_and_steady_suites_have_no_adjustment(suite, api, admin):
    api.post_history([{"steady": 1.0}] * 10, suite="other")
    for series in (api.series("memory"), api.series("steady")):
        page = admin.get(f"{series['url']}?values=adjusted").text
        assert "the host" not in page and "host was" not in page
        assert chart(admin, series, "values=adjusted") == chart(admin, series)
        assert chart(admin, series)["lines"][0]["hosts"] == {}


def test_a_long_history_of_a_wide_suite_is_adjusted_in_part(suite, api, admin, monkeypatch):
    monkeypatch.setattr(adjusted_values, "MAX_ADJUSTED_RUNS", 30)
    monkeypatch.setattr(host_effects, "MAX_CASES", 6)
    series = api.series("b01")
    found, measured = chart(admin, series, "values=adjusted"), chart(admin, series)
    assert "before the last 30 runs are as measured" in found["caption"]
    assert found["lines"][0]["y"][:10] == measured["lines"][0]["y"][:10]
    assert scatter(found["lines"][0]["y"][10:]) < 0.01


def test_an_alerts_chart_shows_a_step_that_the_hosts_hide(suite, api, admin):
    suite.push([suite.values(host, ONE, 1.05) for host in suite.hosts(8)])
    (alert,) = api.alerts()
    assert "adjusted for the host" in admin.get(alert["url"]).text
    overview = admin.get(OVERVIEW).context
    values, place, _ = overview["inbox"][0][2]
    assert place == 20 and max(values[:place]) < min(values[place:])
    (mover,) = overview["movers"]
    assert [mover.series.name] == ONE
    assert mover.after / mover.before == pytest.approx(1.05, abs=0.01)


@pytest.mark.parametrize("since", ["", "c2", "c39"])
def test_a_slow_host_makes_no_mover_and_no_trend(suite, admin, since):
    page = admin.get(f"{OVERVIEW}?since={since}").context
    assert (page["movers"], page["trends"][0].verdict) == ([], "same")
    assert scatter(page["trends"][0].index) < 0.01


def test_a_lasting_slowdown_of_the_whole_suite_shows(suite, admin):
    suite.push([suite.values(2 * host) for host in suite.hosts(10)])
    page = admin.get(OVERVIEW).context
    assert page["trends"][0].verdict == "worse"
    assert page["trends"][0].change == pytest.approx(2, rel=0.15)
    assert len(page["movers"]) == 10 and {m.series.name for m in page["movers"]} < set(NAMES)


def test_movers_reach_back_beyond_the_runs_of_a_trend(suite, admin):
    suite.push([suite.values(host, ONE, 1.2) for host in suite.hosts(90)])
    assert admin.get(OVERVIEW).context["movers"] == []
    assert [m.series.name for m in admin.get(f"{OVERVIEW}?since=c10").context["movers"]] == ONE


def test_an_upload_recomputes_only_its_own_trend(suite, api, admin, monkeypatch):
    admin.get(OVERVIEW)
    api.post_run(run(1, 1.0, suite="other"))
    computed, compute = [], trends.compute_figures
    monkeypatch.setattr(trends, "compute_figures", lambda *a: computed.append(a[0]) or compute(*a))
    admin.get(OVERVIEW)
    assert [len(ids) for ids in computed] == [1]


def test_runs_that_join_a_history_get_their_host_factors(api):
    suite = Suite(api)
    hosts = suite.hosts()
    api.post_history([suite.values(host) for host in hosts], branch="release")
    assert not Run.objects.filter(host_factor__isnull=False).exists()
    api.send("", {"tracked_branches": ["main", "release"]}, "PATCH")
    api.post_run(run(1, 1.0, suite="other"))
    factors = Run.objects.filter(branch="release").order_by("id").values_list("host_factor")
    assert np.ravel(factors) == pytest.approx(np.array(hosts) / np.median(hosts), rel=0.01)


def test_the_emails_chart_is_adjusted(suite, api, monkeypatch):
    drawn = []
    monkeypatch.setattr(emails, "draw", lambda chart, kind: drawn.append(chart) or b"")
    suite.push([suite.values(host, ONE, 1.05) for host in suite.hosts(8)])
    emails._attach_chart({"alert": Alert.objects.get()})
    assert drawn[0].caption and max(drawn[0].values[:40]) < min(drawn[0].values[40:])
