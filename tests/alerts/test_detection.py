import random

import pytest

from perfdb.alerts.models import Change
from perfdb.results.models import Summary
from perfdb.results.reanalysis import reanalyze
from perfdb.stats.detection import detect
from tests.support.runs import analyze, metric, noisy, run


def ranges(api):
    return sorted((alert["last_good"], alert["first_bad"]) for alert in api.alerts())


def test_a_clear_jump_is_flagged_by_its_second_point(api):
    *_, last = api.post_each(noisy(100, 130)[:22])
    assert api.get(f"runs/{last['id']}/")["analyzed"]
    (alert,) = api.alerts()
    assert (alert["last_good"], alert["first_bad"], alert["proof"]) == ("c20", "c21", None)
    (change,) = alert["changes"]
    assert (change["before"], change["after"]) == pytest.approx((100, 130), rel=0.01)


def test_a_count_that_leaves_zero_is_a_regression_shown_as_a_difference(api):
    counts = [0] * 20 + [5] * 20
    zero = metric(0, better="lower")
    api.post_history([{"still": zero, "leaks": metric(n, better="lower")} for n in counts])
    (alert,) = api.alerts()
    assert [(change["name"], change["size"]) for change in alert["changes"]] == [("leaks", "+5")]


def test_direction_decides_what_is_a_regression(api):
    units = {"rate": "ops/s", "time": "ns/op", "unknown": "widgets"}
    api.post_history([{n: metric(v, unit) for n, unit in units.items()} for v in noisy(100, 50)])
    (alert,) = api.alerts()
    assert [change["name"] for change in alert["changes"]] == ["rate"]
    for name, worse in [("time", False), ("unknown", None)]:
        (change,) = api.list(f"series/{api.series(name)['id']}/changes/")
        assert change["worse"] is worse


def test_steps_under_a_floor_add_up_to_one_finding(api):
    api.send("rules/", {"pattern": "ben*", "relative_floor": 0.05})
    api.post_each(noisy(1.0, 1.04, noise=0.002))
    assert api.alerts() == []
    api.post_each(noisy(1.08, noise=0.002), first=41)
    (alert,) = api.alerts()
    assert (alert["last_good"], alert["first_bad"]) == ("c20", "c41")
    assert alert["size"] == pytest.approx(0.08, abs=0.005)


def test_a_mute_holds_until_it_expires(api, project):
    api.send("rules/", {"pattern": "suite/*", "mute": True, "reason": "noisy"})
    project.rules.update(expires_at="2025-02-01T00:00Z")
    api.post_history(noisy(100, 130), started_at="2025-01-15T00:00:00Z")
    assert api.alerts() == []
    api.post_history(noisy(170), first=41, started_at="2025-02-15T00:00:00Z")
    assert ranges(api) == [("c40", "c41")]


def test_commits_that_failed_to_run_are_all_suspects(api):
    broken = {"bench": {"error": "does not build <ci@example.com>\nsecret log"}}
    api.post_each([*noisy(100, each=10), broken])
    assert api.alerts() == []
    api.post_each([broken] * 3, first=12)
    (failure,) = api.alerts()
    assert (failure["kind"], failure["first_bad"]) == ("failure", "c11")
    assert failure["changes"][0]["reason"] == "does not build"

    api.post_each(noisy(130), first=15)
    (alert,) = api.alerts()
    assert api.get(f"alerts/{alert['id']}/")["suspects"] == ["c11", "c12", "c13", "c14", "c15"]
    assert api.get(f"alerts/{failure['id']}/")["state"] == "fixed"


def test_a_broken_limit_is_flagged_at_once_and_closes_when_it_is_met(api):
    def accuracy(value):
        return {"model": metric(value, min_value=0.9)}

    api.post_each(map(accuracy, [0.91, 0.905, 0.899]))
    (alert,) = api.alerts()
    assert alert["first_bad"] == "c3" and "below its minimum" in alert["changes"][0]["reason"]
    api.post_run(run(4, accuracy(0.91)))
    assert api.alerts()[0]["state"] == "fixed"


def test_a_series_that_flips_between_two_levels_is_labelled_and_raises_nothing(api):
    chance = random.Random(1)
    api.post_each([chance.choice([100, 130]) * wobble for wobble in noisy(1, each=60)])
    assert api.series()["modes"] == pytest.approx([100, 130], rel=0.01)
    assert api.alerts() == []


def test_full_recovery_closes_an_alert_and_partial_recovery_shows_what_remains(api):
    api.post_history(noisy(100, 130, 110))
    (alert,) = api.alerts()
    assert alert["state"] == "open"
    assert alert["changes"][0]["eased_to"] == pytest.approx(110, rel=0.01)
    api.post_history(noisy(100), first=61)
    assert [alert["state"] for alert in api.alerts()] == ["fixed"]


def stored_findings():
    fields = ("series__name", "kind", "run__commit", "first_bad__commit", "before", "after")
    changes = Change.objects.filter(withdrawn=False).values_list(
        *fields, "is_regression", "recovered"
    )
    summaries = Summary.objects.values_list("series__name", "points", "latest", "level", "noise")
    return sorted(changes, key=str), sorted(summaries)


@pytest.mark.parametrize("shuffled", [False, True])
def test_findings_do_not_depend_on_how_the_runs_arrived(api, project, shuffled):
    dense = noisy(100, 110, 110, 100, 104, 90, 120, each=90, noise=0.01)
    documents = [
        run(n, {"dense": value} | ({"sparse": value} if n % 3 == 0 else {}))
        for n, value in enumerate(dense, 1)
    ]
    for document in documents[300:304]:
        document["entries"][0]["error"] = "crashed"
    batches = [documents[start : start + 14] for start in range(0, len(documents), 14)]
    if shuffled:
        random.Random(0).shuffle(batches)
    for batch in batches:
        api.post_run(batch)

    piecemeal = stored_findings()
    reanalyze(project.tracks.values_list("id", flat=True))
    analyze()
    assert piecemeal == stored_findings()
    expected = detect(dense[:300] + dense[304:]).changes
    shifts = Change.objects.filter(withdrawn=False, series__name="dense", kind__in=Change.SHIFTS)
    assert sorted(shifts.values_list("after", flat=True)) == sorted(c.after for c in expected)
    assert len(expected) >= 5
