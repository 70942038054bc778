import pytest

from perfdb.jobs.models import Schedule
from perfdb.jobs.schedules import run_now, save_schedule
from tests.support.runs import analyze, noisy

TRIAGE = "/p/demo/alerts/triage/"


@pytest.fixture
def two_alerts(api):
    small, large = noisy(1.0, 1.1, 1.1), noisy(1.0, 1.0, 2.0, seed=1)
    api.post_history([{"small": a, "large": b} for a, b in zip(small, large, strict=True)])
    return [alert["id"] for alert in api.alerts()]


def listed(client, query=""):
    return [alert.pk for alert, *_ in client.get(f"/p/demo/alerts/?{query}").context["inbox"]]


def test_a_series_leads_to_its_alert_which_names_the_commit(api, admin, regression):
    assert f"/p/demo/alerts/{regression['id']}/" in admin.get(api.series()["url"]).text
    page = admin.get(regression["url"])
    assert "<code>c21</code>" in page.text
    assert [revision.commit for revision in page.context["suspects"]] == ["c21"]


def test_a_withdrawn_alert_is_not_labelled_open(api, admin, regression):
    assert 'class="state open"' in admin.get(regression["url"]).text
    api.send("rules/", {"pattern": "*", "relative_floor": 9})
    analyze()
    page = admin.get(regression["url"]).text
    assert ">Withdrawn<" in page and 'class="state open"' not in page


def test_the_command_that_repeats_an_upload_says_what_it_needs(project, admin, regression):
    assert "These results were uploaded" in admin.get(regression["url"]).text
    job = run_now(save_schedule(Schedule(project=project, name="n", suites=["cast"]))).jobs.get()
    job.runs.set(project.runs.all())
    text = admin.get(regression["url"]).text
    assert "perfdb ab" in text and "These results were uploaded" not in text


def test_the_inbox_is_ranked_and_its_charts_step_at_the_change(admin, two_alerts):
    (_, first, chart, _), (_, second, *_) = admin.get("/p/demo/").context["inbox"]
    assert (first.series.name, second.series.name) == ("large", "small")
    assert max(chart.values[: chart.place]) < 1.1 < 1.9 < min(chart.values[chart.place :])


def test_triage_in_bulk_moves_alerts_between_the_lists(api, admin, two_alerts):
    large, small = two_alerts
    admin.post(TRIAGE, {"alert": two_alerts, "state": "acknowledged", "assignee": "admin"})
    assert {(a["state"], a["assignee"]) for a in api.alerts()} == {("acknowledged", "admin")}
    admin.post(TRIAGE, {"alert": small, "state": "false_alarm", "assignee": ""})
    assert (listed(admin), listed(admin, "state=false_alarm&assignee=admin")) == ([large], [small])
    admin.post(TRIAGE, {"alert": large, "assignee": "(nobody)"})
    assert listed(admin, "state=all&assignee=(nobody)") == [large]
    assert listed(admin, "state=all&q=SMALL") == [small]


def test_a_refused_step_changes_no_alert(api, admin, two_alerts):
    form = {"alert": two_alerts, "state": "fixed", "assignee": "stranger"}
    assert "no member of this name" in admin.post(TRIAGE, form, follow=True).text
    assert admin.post(TRIAGE, form | {"link": "javascript:alert(1)"}).status_code == 400
    assert {alert["state"] for alert in api.alerts()} == {"open"}


@pytest.mark.parametrize("target", ["https://example.com/", "//example.com/", "/\\example.com"])
def test_triage_returns_only_to_this_site(admin, regression, target):
    form = {"alert": regression["id"], "comment": "seen", "next": target}
    assert admin.post(TRIAGE, form).url == "/p/demo/alerts/"


def test_the_badge_counts_unresolved_alerts(api, admin):
    assert "perfdb: no runs" in admin.get("/p/demo/badge.svg").text
    api.post_history(noisy(1.0, 1.3))
    assert "perfdb: 1 regression<" in admin.get("/p/demo/badge.svg").text
    admin.post(TRIAGE, {"alert": api.alerts()[0]["id"], "state": "accepted"})
    assert "perfdb: no regressions" in admin.get("/p/demo/badge.svg").text
