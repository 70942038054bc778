"""A new detector reads the runs that an earlier one analysed, and that makes no news."""

from functools import partial

import pytest

from perfdb.alerts import analysis
from perfdb.alerts.detections import detect_changes
from perfdb.alerts.detector_upgrade import mark_upgrade
from perfdb.alerts.models import Alert, DetectorUpgrade, Experiment
from perfdb.alerts.proof import workflow
from perfdb.notify.outbox import deliver
from perfdb.stats.detection_results import LevelChange
from tests.support.detector import find_only
from tests.support.runs import analyze, metric, noisy, run


def step(index, before=100.0, after=130.0):
    change = after - before
    return LevelChange(index, index, index, before, after, change - 1, change + 1, "step", "a step")


@pytest.fixture
def detector(monkeypatch):
    return partial(find_only, monkeypatch)


@pytest.fixture
def planned(monkeypatch):
    """The commits of the alerts for which perfdb tried to start an experiment."""
    commits, plan = [], workflow.plan_for_alert

    def note(alert, goal):
        commits.append(alert.first_bad.commit)
        return plan(alert, goal)

    monkeypatch.setattr(workflow, "plan_for_alert", note)
    return commits


def states(api):
    return {alert["first_bad"]: alert["state"] for alert in api.alerts()}


def subjects(mail):
    deliver()
    return [each["Subject"].partition(": bench")[0] for each in mail.messages]


def triage_of(api, pk):
    alert = api.get(f"alerts/{pk}/")
    kept = ("state", "assignee", "link", "events", "proof", "last_good", "first_bad", "withdrawn")
    return {name: alert[name] for name in kept}


@pytest.mark.parametrize("order", ["upload first", "analysis first", "found later"])
def test_only_the_regression_in_new_runs_is_emailed_or_tried(
    subscribed, project, mail, detector, planned, order
):
    detector([])
    subscribed.post_history(noisy(100, 130))
    mark_upgrade(project)
    if order == "found later":
        analyze()
    detector(None)
    if order == "analysis first":
        analyze()
    subscribed.post_history(noisy(130, 200, each=5), first=41)
    assert states(subscribed) == {"c21": "open", "c46": "open"}
    assert (subjects(mail), planned) == (["[demo] Regression at c46"], ["c46"])


def test_an_upload_during_the_analysis_makes_no_news_of_old_runs(
    subscribed, project, mail, detector, monkeypatch
):
    detector([])
    subscribed.post_history(noisy(100, 130))
    mark_upgrade(project)
    uploads = [[run(n, value) for n, value in enumerate(noisy(130, 200, each=5), 41)]]

    def detect(*given, **named):
        while uploads:
            subscribed.send("runs/", uploads.pop())
        return detect_changes(*given, **named)

    monkeypatch.setattr(analysis, "detect_changes", detect)
    analyze()
    assert states(subscribed) == {"c21": "open", "c46": "open"}
    assert subjects(mail) == ["[demo] Regression at c46"]


def test_a_regression_that_needs_new_runs_to_be_seen_is_emailed(subscribed, project, mail):
    values = noisy(100, 130)
    subscribed.post_history(values[:21])
    mark_upgrade(project)
    subscribed.post_each(values[21:24], first=22)
    assert subjects(mail) == ["[demo] Regression at c21"]


@pytest.mark.parametrize(
    "now",
    [[], [step(22)], [step(13)], [step(20), step(30, 130.0, 100.0)]],
    ids=["gone", "near", "further", "recovered"],
)
@pytest.mark.parametrize(
    "steps",
    [
        {"state": "acknowledged", "assignee": "sheriff", "link": "https://example.com/1"},
        {"state": "accepted"},
        {"state": "fixed"},
        {"comment": "Looking."},
        None,
    ],
    ids=["acknowledged", "accepted", "fixed", "commented", "proven"],
)
def test_triage_is_kept_whatever_the_new_detector_finds(api, project, detector, steps, now):
    api.send("members/", {"user": "sheriff@example.com", "role": "maintainer"})
    api.post_history(noisy(100, 130))
    (alert,) = api.alerts()
    if steps:
        api.send(f"alerts/{alert['id']}/", steps, "PATCH")
    else:
        Alert.objects.update(proof="confirmed")
    before = triage_of(api, alert["id"])
    mark_upgrade(project)
    detector(now)
    analyze()
    api.post_run(run(41, 130))
    assert [each["id"] for each in api.alerts()] == [alert["id"]]
    assert triage_of(api, alert["id"]) == before


@pytest.mark.parametrize(
    "now",
    [[], [step(13)], [step(20), step(30, 130.0, 100.0)]],
    ids=["gone", "moved", "recovered"],
)
def test_an_emailed_alert_is_not_followed_up_for_what_the_new_detector_finds(
    subscribed, project, mail, detector, planned, now
):
    detector([step(20)])
    subscribed.post_history(noisy(100, each=20) + noisy(130, 100, each=10, noise=0.1))
    assert len(subjects(mail)) == 1
    (alert,) = subscribed.alerts()
    mark_upgrade(project)
    detector(now)
    subscribed.post_each([100, 100], first=41)
    assert [each["id"] for each in subscribed.alerts()] == [alert["id"]] * bool(now)
    assert (len(subjects(mail)), planned, Experiment.objects.count()) == (1, ["c21"], 0)


@pytest.mark.parametrize("comment", [False, True])
def test_a_fixed_alert_does_not_relapse_for_what_the_new_detector_finds(
    subscribed, project, mail, detector, comment
):
    detector([step(20)])
    subscribed.post_history(noisy(100, 130))
    deliver()
    detector([step(20), step(40, 130.0, 100.0)])
    subscribed.post_history(noisy(100, noise=0.2), first=41)
    (alert,) = subscribed.alerts()
    if comment:
        subscribed.send(f"alerts/{alert['id']}/", {"comment": "Good."}, "PATCH")
    assert (alert["state"], len(subjects(mail))) == ("fixed", 2)
    mark_upgrade(project)
    detector([step(20, 100.0, 115.0)])
    subscribed.post_run(run(61, 115))
    assert states(subscribed) == {"c21": "fixed" if comment else "open"}
    assert len(subjects(mail)) == 2


def test_a_newly_found_series_does_not_reopen_a_fixed_alert(api, project, detector):
    api.post_history(noisy(100, 130, 100))
    (alert,) = api.alerts()
    api.send(f"alerts/{alert['id']}/", {"comment": "Reverted."}, "PATCH")
    detector([])
    api.post_history(noisy(100, 110, 110), suite="faint")
    mark_upgrade(project)
    detector(None)
    analyze()
    assert [(a["state"], a["id"] == alert["id"]) for a in api.alerts()] == [
        ("open", False),
        ("fixed", True),
    ]


@pytest.mark.parametrize("now", [None, []], ids=["found again", "gone"])
def test_a_recovery_in_new_runs_still_closes_a_kept_alert_and_its_thread(
    subscribed, project, mail, detector, now
):
    subscribed.post_history(noisy(100, 130))
    deliver()
    subscribed.send(f"alerts/{subscribed.alerts()[0]['id']}/", {"state": "acknowledged"}, "PATCH")
    mark_upgrade(project)
    detector(now)
    subscribed.post_history(noisy(100, each=5), first=41)
    assert states(subscribed) == {"c21": "fixed"}
    thread = "[demo] Regression at c21"
    assert subjects(mail) == [thread, f"Re: [Recovered] {thread}"]


def test_a_kept_alert_still_narrows_and_still_goes_with_its_runs(api, project):
    api.post_run([run(n, 1.3 if n >= 205 else 1) for n in range(10, 400, 10)])
    api.send(f"alerts/{api.alerts()[0]['id']}/", {"state": "acknowledged"}, "PATCH")
    mark_upgrade(project)
    api.post_run([run(n, 1.3 if n >= 205 else 1) for n in range(201, 210)])
    assert states(api) == {"c205": "acknowledged"}
    api.send("exclusions/", {"run_ids": [p["run"] for p in api.history() if p["value"] > 1]})
    analyze()
    assert api.alerts() == []


def test_stored_ranks_are_worked_out_again(api, project):
    api.post_history([{"a": metric(value, "ops/s")} for value in noisy(100, 2)])
    rank = Alert.objects.get().rank
    Alert.objects.update(rank=1)
    mark_upgrade(project)
    analyze()
    assert Alert.objects.get().rank == rank


@pytest.mark.parametrize("upload_first", [False, True])
def test_an_alert_for_refused_units_ends_with_the_first_value_that_is_kept(
    api, project, upload_first
):
    refused = metric(None, error="the unit is 's', but this series is in '1/s'")
    api.post_history([{"a": metric(v, "ops/s")} for v in noisy(100)] + [{"a": refused}] * 5)
    (alert,) = api.alerts()
    api.send(f"alerts/{alert['id']}/", {"state": "acknowledged"}, "PATCH")
    mark_upgrade(project)
    if not upload_first:
        analyze()
    api.post_run(run(26, {"a": metric(10, "ms")}))
    assert api.alerts() == []
    assert [(a["id"], a["state"]) for a in api.list("alerts/?kind=failure")] == [
        (alert["id"], "fixed")
    ]


def test_a_project_with_no_runs_has_nothing_to_mark(project):
    mark_upgrade(project)
    assert not DetectorUpgrade.objects.exists()
