"""Case 34: a slowdown is reverted, and comes back."""

import pytest

from perfdb.notify.outbox import deliver
from perfdb.results.reanalysis import reanalyze
from perfdb.stats.detection_results import LevelChange
from tests.support.detector import find_only
from tests.support.runs import analyze, metric, noisy, run


def history(*stretches, noise=0.003):
    """From pairs of a level and a number of runs."""
    levels = [level for level, count in stretches for _ in range(count)]
    wobbles = noisy(1, each=len(levels), noise=noise)
    return [level * wobble for level, wobble in zip(levels, wobbles, strict=True)]


def post(api, values, start, end=None, at_once=1):
    documents = [run(number, value) for number, value in enumerate(values, 1)][start:end]
    for first in range(0, len(documents), at_once):
        api.post_run(documents[first : first + at_once])
        deliver()


def states(api):
    return {(a["last_good"], a["first_bad"]): a["state"] for a in api.alerts()}


def told(mail):
    """Each message's commit, and its first word if it is a reply."""
    return sorted(
        (
            each["Subject"].split(" at ")[1].partition(":")[0],
            each.get_body(["plain"]).get_content().split()[0] if each["In-Reply-To"] else "",
        )
        for each in mail.messages
    )


def open_first_alert(api, values, closed):
    post(api, values, 0, 17, at_once=17)
    (first,) = api.alerts()
    if closed:
        api.send(f"alerts/{first['id']}/", {"state": "fixed"}, "PATCH")
    return first["id"]


def check_two_alerts(api, mail, first_id, again):
    assert states(api) == {("c15", "c16"): "fixed", (f"c{again - 1}", f"c{again}"): "open"}
    assert api.get(f"alerts/{first_id}/")["first_bad"] == "c16"
    assert told(mail) == sorted([("c16", ""), ("c16", "Recovered:"), (f"c{again}", "")])
    (second,) = api.list("alerts/?state=open")
    assert second["size"] == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("at_once", [1, 100])
@pytest.mark.parametrize(("slow", "back"), [(2, 2), (2, 3), (3, 4), (6, 2), (6, 3)])
def test_a_slowdown_that_returns_has_its_own_alert(subscribed, mail, slow, back, at_once, closed):
    values = history((10, 15), (12, slow), (10, back), (12, 8))
    first_id = open_first_alert(subscribed, values, closed)
    post(subscribed, values, 17, at_once=at_once)
    check_two_alerts(subscribed, mail, first_id, 16 + slow + back)


@pytest.mark.parametrize(("slow", "back"), [(2, 2), (2, 3), (8, 2)])
def test_in_one_upload_only_the_return_is_open_and_emailed(subscribed, mail, slow, back):
    post(subscribed, history((10, 15), (12, slow), (10, back), (12, 12)), 0, at_once=100)
    again = f"c{16 + slow + back}"
    assert [alert["first_bad"] for alert in subscribed.list("alerts/?state=open")] == [again]
    assert told(mail) == [(again, "")]


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize(
    "place",
    [(15, 15, 15), (20, 20, 20), (20, 15, 20), (15, 15, 20), (18, 16, 21)],
    ids=["first", "second", "second or first", "first or second", "between"],
)
def test_it_does_not_matter_where_the_detector_puts_the_one_step_it_sees(
    subscribed, mail, monkeypatch, place, closed
):
    values = history((10, 15), (12, 2), (10, 3), (12, 12))
    first_id = open_first_alert(subscribed, values, closed)
    find_only(monkeypatch, [LevelChange(*place, 10.0, 12.0, 1.9, 2.1, "step", "a step")])
    post(subscribed, values, 17, 30, at_once=100)
    post(subscribed, values, 30)
    check_two_alerts(subscribed, mail, first_id, 21)


@pytest.mark.parametrize("revert", [127, 255])
def test_an_old_slowdown_can_be_reverted_and_return(subscribed, project, mail, revert):
    values = history((10, 15), (12, revert - 15), (10, 2), (12, 80))
    first_id = open_first_alert(subscribed, values, closed=False)
    post(subscribed, values, 17, revert, at_once=1000)
    post(subscribed, values, revert, revert + 6)
    post(subscribed, values, revert + 6, at_once=20)
    check_two_alerts(subscribed, mail, first_id, revert + 3)
    reanalyze(project.tracks.values_list("id", flat=True))
    analyze()
    check_two_alerts(subscribed, mail, first_id, revert + 3)


def test_a_larger_slowdown_after_a_revert_is_measured_from_the_reverted_level(api):
    api.post_history(history((10, 15), (12, 10), (10, 2), (20, 12)))
    assert states(api) == {("c15", "c16"): "fixed", ("c27", "c28"): "open"}
    assert api.alerts()[0]["size"] == pytest.approx(1, abs=0.02)


def test_a_throughput_that_falls_again_has_its_own_alert(api):
    values = history((12, 15), (10, 10), (12, 2), (10, 12))
    api.post_history([{"bench": metric(value, "ops/s")} for value in values])
    assert states(api) == {("c15", "c16"): "fixed", ("c27", "c28"): "open"}


def test_two_slow_runs_after_an_improvement_are_still_a_spike(api):
    api.post_history(history((12, 15), (10, 10), (12, 2), (10, 12)))
    assert api.alerts() == []


def test_one_fast_run_is_no_revert(api):
    api.post_each(history((10, 15), (12, 10), (10, 1), (12, 12)))
    assert states(api) == {("c15", "c16"): "open"}


def test_two_fast_runs_are_no_revert_where_single_ones_occur(api):
    api.post_history(history((10, 20), (12, 20), (10, 1), (12, 10), (10, 2), (12, 20)))
    # As it has fast runs now and then, c20 could have been one.
    assert states(api) == {("c19", "c21"): "open"}


def test_two_fast_runs_are_no_revert_in_a_noisy_series_unless_someone_marked_it_fixed(api):
    values = noisy(10, each=40, noise=0.03) + [12, 12.9, 11.2, 12.1] * 10
    api.post_history([*values, 10, 10, *values[40:60]])
    (alert,) = api.alerts()
    assert alert["state"] == "open"
    api.send(f"alerts/{alert['id']}/", {"state": "fixed"}, "PATCH")
    api.post_history([12, 12], first=103)
    assert sorted(states(api).values()) == ["fixed", "open"]


@pytest.mark.parametrize("state", ["open", "fixed", "accepted", "false_alarm"])
@pytest.mark.parametrize("level", [11, 15])
def test_a_return_of_another_size_leaves_the_first_alert_its_commit_and_size(
    subscribed, mail, monkeypatch, state, level
):
    values = history((10, 15), (12, 2), (10, 3), (level, 8))
    first_id = open_first_alert(subscribed, values, closed=False)
    subscribed.send(f"alerts/{first_id}/", {"state": state}, "PATCH")
    find_only(
        monkeypatch, [LevelChange(15, 15, 20, 10.0, level, level - 10.1, level - 9.9, "step", "")]
    )
    post(subscribed, values, 17, 26, at_once=100)
    post(subscribed, values, 26)
    ended = "fixed" if state == "open" else state
    assert states(subscribed) == {("c15", "c16"): ended, ("c20", "c21"): "open"}
    sizes = [alert["size"] for alert in sorted(subscribed.alerts(), key=lambda a: a["id"])]
    assert sizes == pytest.approx([0.2, level / 10 - 1], abs=0.02)
    assert ("c21", "") in told(mail)


def test_one_fast_run_is_a_revert_if_someone_marked_the_alert_fixed(subscribed, mail):
    values = history((10, 15), (12, 2), (10, 1), (12, 10))
    first_id = open_first_alert(subscribed, values, closed=True)
    post(subscribed, values, 17, at_once=100)
    check_two_alerts(subscribed, mail, first_id, 19)


@pytest.mark.parametrize("place", [(17, 17, 17), (15, 13, 17)], ids=["moved", "wider"])
def test_a_closed_alert_keeps_its_commit_when_the_estimate_moves(api, monkeypatch, place):
    api.post_history(history((10, 15), (12, 10)))
    api.send(f"alerts/{api.alerts()[0]['id']}/", {"state": "accepted"}, "PATCH")
    find_only(monkeypatch, [LevelChange(*place, 10.0, 12.0, 1.9, 2.1, "step", "a step")])
    api.post_run(run(26, 12))
    assert states(api) == {("c15", "c16"): "accepted"}


def test_a_closed_alert_does_not_widen_when_its_sharpest_series_goes(api):
    values = history((10, 20), (12, 20))
    api.post_history([{"a": v} | ({"b": v} if n % 2 else {}) for n, v in enumerate(values)])
    api.send(f"alerts/{api.alerts()[0]['id']}/", {"state": "accepted"}, "PATCH")
    (sharpest,) = (each for each in api.list("series/") if each["name"] == "a")
    api.send(f"series/{sharpest['id']}/", {"archived": True}, "PATCH")
    assert states(api) == {("c20", "c21"): "accepted"}


def test_a_smaller_return_is_no_partial_recovery(subscribed, mail, monkeypatch):
    values = history((10, 15), (20, 4), (10, 3), (16, 8))
    open_first_alert(subscribed, values, closed=True)
    up = LevelChange(15, 15, 15, 10.0, 20.0, 9.9, 10.1, "step", "")
    find_only(monkeypatch, [up, LevelChange(19, 19, 22, 20.0, 16.0, -4.1, -3.9, "step", "")])
    post(subscribed, values, 17, 26, at_once=100)
    post(subscribed, values, 26)
    assert states(subscribed) == {("c15", "c16"): "fixed", ("c22", "c23"): "open"}
    assert subscribed.list("alerts/?state=open")[0]["size"] == pytest.approx(0.6, abs=0.02)
    assert ("c23", "") in told(mail)


@pytest.mark.parametrize("slow", [2, 9])
def test_a_revert_in_most_of_a_suite_is_not_taken_for_a_fast_host(subscribed, mail, slow):
    levels = history((10, 15), (12, slow), (10, 3), (12, 8), noise=0)
    wobbles = zip(*(noisy(1, each=len(levels), seed=seed) for seed in range(3)), strict=True)
    values = [
        {"a": level * a, "b": level * b, "c": c}
        for level, (a, b, c) in zip(levels, wobbles, strict=True)
    ]
    first_id = open_first_alert(subscribed, values, closed=False)
    post(subscribed, values, 17, at_once=100)
    check_two_alerts(subscribed, mail, first_id, 19 + slow)
