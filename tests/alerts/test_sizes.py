import pytest

from perfdb.notify.outbox import deliver
from tests.support.runs import metric, noisy


def rates(*levels):
    return [metric(value, "ops/s") for value in noisy(*levels)]


def test_a_collapse_of_throughput_ranks_above_a_doubled_time(api):
    times = noisy(100, each=25) + noisy(200, each=15)
    api.post_history([{"rate": r, "time": t} for r, t in zip(rates(100, 2), times, strict=True)])
    assert [alert["changes"][0]["name"] for alert in api.alerts()] == ["rate", "time"]
    assert [alert["size"] for alert in api.alerts()] == pytest.approx([0.98, 1], abs=0.01)


def test_an_alerts_series_are_in_order_of_ratio_wherever_they_are_listed(subscribed, mail):
    columns = {
        "slower": noisy(100, 150),
        "from-zero": [metric(n, better="lower") for n in [0] * 20 + [5] * 20],
        "tripled": noisy(100, 300),
        "quartered": rates(100, 25),
        "collapsed": rates(100, 2),
        "stopped": rates(100, 0),
    }
    subscribed.post_history([{n: column[i] for n, column in columns.items()} for i in range(40)])
    deliver()
    expected = list(columns)[::-1]
    (alert,) = subscribed.alerts()
    assert [change["name"] for change in alert["changes"]] == expected
    page = subscribed.request("GET", alert["url"]).content.decode()
    for text in (page, mail.messages[0].get_body(["plain"]).get_content()):
        assert sorted(expected, key=text.index) == expected


def test_accepting_a_drop_does_not_cover_a_collapse(api):
    api.post_history([{"a": rate} for rate in rates(100, 30)])
    api.send(f"alerts/{api.alerts()[0]['id']}/", {"state": "accepted"}, "PATCH")
    api.post_history([{"a": rate} for rate in rates(100, 0.1)], environment="arm")
    assert [alert["state"] for alert in api.alerts()] == ["open", "accepted"]


def test_a_subscription_to_doublings_hears_of_a_collapse(api, mail):
    api.send("subscriptions/", {"email": "large@example.com", "min_size": 1})
    api.post_history([{"a": rate} for rate in rates(100, 60, 2)])
    deliver()
    assert ["at c41" in each["Subject"] for each in mail.messages] == [True]


def test_the_size_is_the_step_at_its_commit_and_the_present_size_is_beside_it(subscribed, mail):
    subscribed.post_history(noisy(100, 130, 200, 200, noise=0.0001))
    deliver()
    (alert,) = (each for each in subscribed.alerts() if each["first_bad"] == "c21")
    assert (alert["size"], alert["present_size"]) == pytest.approx((0.3, 1), abs=0.001)
    (change,) = alert["changes"]
    assert (change["size"], change["present_size"]) == ("+30.0%", "+100.0%")
    assert change["present"] == pytest.approx(200, rel=0.001)
    assert b"Now <b>+100.0%</b>" in subscribed.request("GET", alert["url"]).content
    assert b"now +100.0%" in subscribed.request("GET", "/p/demo/alerts/").content
    (news,) = (each for each in mail.messages if "at c21" in each["Subject"])
    assert "+30.0% (now +100.0%)" in news.get_body(["plain"]).get_content()
    assert "now +100.0%" in news.get_body(["html"]).get_content()


def test_a_failure_has_no_present_size(api):
    api.post_history([*noisy(100), *[{"bench": {"error": "crashed"}}] * 2])
    (alert,) = api.alerts()
    assert (alert["present_size"], alert["changes"][0]["present_size"]) == (None, None)
