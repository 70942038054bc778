"""Case 32: a metric's unit changes to another dimension."""

import pytest

from perfdb.results.models import Track
from perfdb.results.reanalysis import reanalyze
from tests.support.runs import analyze, metric, noisy

CRASH = {"bench": {"error": "crashed"}}


def measured(unit, *levels, each=20, **fields):
    return [{"bench": metric(value, unit, **fields)} for value in noisy(*levels, each=each)]


def points(api):
    return {series["unit"]: series["points"] for series in api.list("series/")}


def open_alerts(api):
    return [
        (alert["kind"], alert["first_bad"], alert["changes"][0]["unit"])
        for alert in api.list("alerts/?state=open")
    ]


@pytest.mark.parametrize("post", ["post_each", "post_history"])
def test_a_slowdown_in_the_new_unit_is_the_only_alert(api, post):
    getattr(api, post)(measured("ops/s", 100) + measured("ms", 10, 15))
    assert points(api) == {"1/s": 20, "s": 40}
    assert open_alerts(api) == [("regression", "c41", "s")]
    assert api.list("alerts/?kind=failure") == []


def test_one_upload_with_both_units_warns_once(api):
    answer = api.post_history(measured("ops/s", 100, each=2) + measured("ms", 10, each=2))
    (warning,) = answer["warnings"]
    assert "the unit is 's', but it was '1/s'" in warning


def test_a_wrong_unit_in_one_run_leaves_the_series_its_regressions_limits_and_failures(api):
    api.post_each(measured("ms", 10) + measured("MB", 10, each=1) + measured("ms", 10, each=3))
    assert (points(api), api.alerts()) == ({"s": 23, "B": 1}, [])
    api.post_each(measured("ms", 15, each=5, max_value=12) + [CRASH] * 2, first=25)
    assert sorted(open_alerts(api)) == [("failure", "c30", "s"), ("regression", "c25", "s")]
    (regression,) = api.list("alerts/?kind=regression")
    assert {change["kind"] for change in regression["changes"]} == {"step", "limit"}
    api.post_each(measured("ms", 10, each=3), first=32)
    assert open_alerts(api) == []


@pytest.mark.parametrize("before", [[], measured("MB", 1, each=1)])
def test_a_failure_ends_when_the_case_comes_back_in_any_unit(api, before):
    history = measured("ops/s", 100) + before + [CRASH] * 3
    api.post_each(history)
    assert [kind for kind, _, _ in open_alerts(api)] == ["failure"]
    api.post_each(measured("ops/s" if before else "ms", 100, each=1), first=len(history) + 1)
    assert [alert["state"] for alert in api.list("alerts/?kind=failure")] == ["fixed"]
    reanalyze(Track.objects.values_list("id", flat=True))
    analyze()
    assert open_alerts(api) == []


def test_a_failure_after_the_change_belongs_to_the_new_series(api):
    api.post_each(measured("ops/s", 100) + measured("ms", 10, each=3) + [CRASH] * 2)
    assert open_alerts(api) == [("failure", "c24", "s")]


def test_both_series_have_a_page_and_a_candidate_leads_to_the_one_in_its_unit(api):
    api.post_history(measured("ops/s", 100) + measured("ms", 10))
    pages = {series["unit"]: series["url"] for series in api.list("series/")}
    assert [api.request("GET", url).status_code for url in pages.values()] == [200, 200]
    api.post_history(measured("ms", 10, each=1), first=41, branch="work", base="c40")
    own = Track.objects.get(branch="").series.get()
    assert pages["s"].endswith(api.request("GET", f"/p/demo/series/{own.pk}/")["Location"])
