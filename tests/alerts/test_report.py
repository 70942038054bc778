"""The report of a period, its Markdown and its weekly email."""

from datetime import UTC, datetime, timedelta

import pytest
from django.test import Client
from django.utils import timezone
from markdown_it import MarkdownIt

from perfdb.alerts.models import Alert
from perfdb.notify import weekly_reports
from perfdb.notify.models import Subscription
from perfdb.notify.outbox import deliver
from tests.support.experiments import add_experiment
from tests.support.runs import START, commit, metric, noisy, run


@pytest.fixture
def history(api):
    """A commit an hour from Wednesday 1 January 2025, with steps at c13, c25 and c37."""
    levels = {
        "slower": (1, 1.5, 1.5, 1.5),
        "fixed": (1, 1, 2, 1),
        "faster": (1, 1, 0.5, 0.5),
        "rate": (1, 1, 2, 2),
        "flat": (1, 1, 1, 1),
    }
    lines = {name: noisy(*each, each=12, seed=name) for name, each in levels.items()}
    rows = [dict(zip(lines, values, strict=True)) for values in zip(*lines.values(), strict=True)]
    api.post_history([row | {"rate": metric(row["rate"], "1/s")} for row in rows])
    for name, number in {"v1.0": 6, "v1.1": 25, "v1.10": 44, "v2.0rc1": 46, "nightly": 48}.items():
        api.send("tags/", {"name": name, "commit": f"c{number}"})
    return {alert["first_bad"]: alert["id"] for alert in api.alerts()}


def steps(report):
    both = report["improvements"] + report["regressions"]
    return {(s["verdict"], s["commit"]): sorted(c["name"] for c in s["changes"]) for s in both}


def test_a_report_says_what_moved_where_and_what_was_done(api, history):
    api.send(f"alerts/{history['c13']}/", {"state": "accepted", "comment": "Safer"}, "PATCH")
    report = api.get("report/?since=v1.0")
    assert steps(report) == {
        ("worse", "c13"): ["slower"],
        ("worse", "c25"): ["fixed"],
        ("better", "c25"): ["faster", "rate"],
        ("better", "c37"): ["fixed"],
    }
    alerts = {step["commit"]: step["alert"] for step in report["regressions"]}
    assert (alerts["c13"]["state"], alerts["c13"]["reason"]) == ("accepted", "Safer")
    assert alerts["c13"]["actor"] and alerts["c25"]["state"] == "fixed"
    assert [step["fixes"] for step in report["improvements"]] == [[], [history["c25"]]]
    moves = {move["name"]: move["ratio"] for move in report["moves"]}
    assert moves == pytest.approx({"slower": 1.5, "faster": 0.5, "rate": 0.5}, rel=0.01)
    assert report["totals"]["ratio"] == pytest.approx((1.5 * 0.5 * 0.5) ** (1 / 5), rel=0.01)
    assert steps(api.get(report["url"].replace("/p/demo/", "/api/v1/projects/demo/"))) == steps(
        report
    )


def test_a_bisected_regression_is_reported_at_its_culprit(api, history):
    add_experiment(Alert.objects.get(pk=history["c13"]), "https://example.com/model.git")
    (step,) = api.get("report/?until=c20")["regressions"]
    assert (step["commit"], step["last_good"]) == ("b", None)
    assert step["author"].startswith("Author")
    assert "At `b`" in api.request("GET", "report.md?until=c20").text
    api.send("", {"public": True}, "PATCH")
    for path in ("/p/demo/report/", "/api/v1/projects/demo/report/"):
        shown = Client().get(f"{path}?until=c20")
        assert shown.status_code == 200 and "secret.example" not in shown.text


def test_a_commit_belongs_to_one_release_and_to_one_day(api, history):
    def commits(query):
        return sorted({commit for _, commit in steps(api.get(f"report/?{query}"))})

    assert commits("until=v1.1") == ["c13", "c25"]
    assert commits("period=latest-release") == commits("since=v1.1") == ["c37"]
    assert api.get("report/?period=latest-release")["title"] == "From v1.1 to v1.10"
    assert commits("since=2025-01-01&until=2025-01-01") == ["c13"]
    assert commits("since=2 Jan 2025&until=Jan 2025") == ["c25", "c37"]
    assert commits("period=this-quarter") == []
    wrong = {"since=v1.1&until=v1.0": "since", "until=v9": "until", "suite=none": "suite"}
    assert {q: api.request("GET", f"report/?{q}").json()["field"] for q in wrong} == wrong


def test_false_alarms_and_muted_series_do_not_count(api, history):
    api.send(f"alerts/{history['c13']}/", {"state": "false_alarm"}, "PATCH")
    api.send("rules/", {"pattern": "faster", "mute": True, "reason": "Being rewritten"})
    api.post_history([{"flat": 1.0}], first=49)
    report = api.get("report/?period=all-time")
    assert [move["name"] for move in report["moves"]] == ["rate"]
    assert ("worse", "c13") in steps(report)


def test_a_step_between_runs_of_one_commit_is_dated_by_its_run(api):
    times = [(START + timedelta(days=day)).isoformat() for day in range(1, 25)]
    values = noisy(1, 1.4, each=12)
    api.post_run([run(1, v, started_at=at) for v, at in zip(values, times, strict=True)])
    report = api.get("report/?since=2025-01-10&until=2025-01-20")
    assert [(s["last_good"], s["time"][:10]) for s in report["regressions"]] == [
        ("c1", "2025-01-14")
    ]
    assert report["runs"] == 11
    assert api.get("report/?until=2025-01-09")["regressions"] == []


def test_a_release_branchs_report_holds_main_only_up_to_the_fork(api, history):
    api.send("", {"tracked_branches": ["main", "stable"]}, "PATCH")
    forked = {"id": "r1", "parents": ["c20"], "time": commit(47)["time"], "tags": ["v1.0.1"]}
    api.post_run(run(0, {"slower": 1.5}, branch="stable", commit=forked))
    report = api.get("report/?until=v1.0.1")
    assert (report["title"], report["branch"]) == ("From v1.0 to v1.0.1", "stable")
    assert steps(report) == {("worse", "c13"): ["slower"]}


def test_peoples_text_stays_text_in_the_markdown(api):
    text = "<img src=x> [a](http://a.example) `*b*` @all a|b"
    documents = [run(n, {text: v}, suite=text) for n, v in enumerate(noisy(1, 2, each=12), 1)]
    documents[12]["commit"]["message"] = text
    api.post_run(documents)
    api.send(f"alerts/{api.alerts()[0]['id']}/", {"comment": f"{text}\n# Title"}, "PATCH")
    html = MarkdownIt().render(api.request("GET", "report.md?period=all-time").text)
    assert html.count("&lt;img src=x&gt;") == html.count("a|b") == 4
    assert not [tag for tag in ("<img", "<em", "<h1", 'href="http://a') if tag in html]


def test_the_weekly_digest_is_last_weeks_report_once(api, mail, monkeypatch, request):
    for wish in ({"pattern": "fa*"}, {"pattern": "slower", "email": "Lead@example.com"}):
        body = {"email": "lead@example.com", "weekly": True, "allow_unmatched": True} | wish
        api.send("subscriptions/", body)
    request.getfixturevalue("history")
    deliver()
    Subscription.objects.update(created_at=datetime(2025, 1, 2, tzinfo=UTC))
    for hour, sent in ((6, 0), (7, 1), (8, 1)):
        monkeypatch.setattr(timezone, "now", lambda h=hour: datetime(2025, 1, 6, h, tzinfo=UTC))
        weekly_reports.sweep()
        deliver()
        assert len(mail.messages) == sent
    (message,) = mail.messages
    assert message["Subject"] == "[demo] The week of 30 Dec 2024: 1 series better, 1 worse"
    for kind in ("plain", "html"):
        body = message.get_body([kind]).get_content()
        assert "faster wall_time" in body and "At c13" in body and "rate metric" not in body
