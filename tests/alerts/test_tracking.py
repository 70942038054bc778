"""What follows when a branch starts or stops being tracked."""

import pytest
from django.contrib.auth.models import User
from django.test import Client

from perfdb.notify.outbox import deliver
from perfdb.results.models import Result, Series, Track
from tests.support.runs import analyze, commit, metric, noisy, run


@pytest.fixture(params=["api", "form"])
def track(request, api):
    def by_form(branches):
        client, page = Client(), "/p/demo/settings/"
        client.force_login(User.objects.get_or_create(username="root", is_superuser=True)[0])
        shown = {field.name: field.value() or "" for field in client.get(page).context["form"]}
        sent = shown | {"tracked_branches": ", ".join(branches)}
        assert client.post(page, sent).status_code == 302

    def set_branches(*branches):
        if request.param == "form":
            by_form(branches)
        else:
            api.send("", {"tracked_branches": branches}, "PATCH")
        analyze()
        deliver()

    return set_branches


@pytest.fixture
def subscribed(api):
    api.send("subscriptions/", {"email": "sheriff@example.com"})


def points(api):
    return {series["branch"]: series["points"] for series in api.list("series/")}


@pytest.mark.parametrize("left", ["master", "release", "release-*"])
@pytest.mark.parametrize("named", ["main", None])
def test_removing_main_takes_effect(api, track, left, named):
    track("main", left)
    api.post_run(run(1, 1.0, branch=named))
    track(left)
    answers = [api.post_run(run(2, 1.0)), api.post_run(run(3, 1.0, branch=None))]
    assert [each["kind"] for each in answers] == ["candidate", "candidate"]
    assert "default branch" in answers[1]["warnings"][0]
    assert (api.get("")["default_branch"], points(api)) == ("", {"main": 1})

    track("main", left)
    assert (api.get("")["default_branch"], points(api)) == ("main", {"main": 3})


@pytest.mark.parametrize("named", ["main", None])
def test_a_branch_that_replaces_the_default_becomes_the_default(api, track, named):
    api.post_run(run(1, 1.0, branch=named))
    track("develop")
    api.post_run(run(2, 1.0, branch=None))
    assert (api.get("")["default_branch"], points(api)) == ("develop", {"main": 1, "develop": 1})


def test_a_default_branch_is_tracked_and_takes_the_runs_that_named_none(api):
    api.post_run(run(1, 1.0, branch=None))
    saved = api.send("", {"default_branch": "trunk"}, "PATCH")
    api.post_run(run(2, 1.0, branch="trunk"))
    assert (saved["tracked_branches"], points(api)) == (["main", "master", "trunk"], {"trunk": 2})


def test_an_untracked_branchs_alerts_close_and_return_without_mail(
    api, track, subscribed, mailoutbox
):
    track("main", "release")
    api.post_history(noisy(100, 130), branch="release")
    deliver()
    (alert,) = api.alerts()
    path = f"alerts/{alert['id']}/"
    api.send(path, {"state": "acknowledged"}, "PATCH")

    track("main")
    closed = api.get(path)
    assert api.alerts() == [] and closed["withdrawn"]
    assert closed["events"][-1]["text"] == "the branch release is no longer tracked"
    assert points(api) == {"release": 40}
    # Whatever has the history analysed again leaves it closed.
    api.send("exclusions/", {"run_ids": [api.history()[0]["run"]]})
    analyze()
    assert api.alerts() == []

    track("main", "release")
    assert [(each["id"], each["state"]) for each in api.alerts()] == [(alert["id"], "acknowledged")]
    assert len(mailoutbox) == 1


def test_an_untracked_branchs_closed_alerts_stay(api):
    api.post_history(noisy(100, 130, 100))
    api.send("", {"tracked_branches": []}, "PATCH")
    assert [each["state"] for each in api.alerts()] == ["fixed"]


def test_tracking_a_branch_takes_in_its_pushes_and_emails_nobody(
    api, track, subscribed, mailoutbox
):
    cases = [
        {"cast": {"samples": [value, value * 0.99, value * 1.01]}, "size": metric(3, "KiB")}
        for value in noisy(100, 130)
    ]
    cases[5]["rnn"] = {"error": "out of memory"}
    pushes = api.post_history(cases, branch="release-1", base="c0")["runs"]
    others = [
        api.post_run(run(41, {"cast": 500}, **fields))
        for fields in (
            {"branch": "release-1", "pull_request": 7},
            {"branch": "release-1", "candidate": True},
            {"branch": "topic"},
        )
    ]
    path = f"runs/{pushes[5]['id']}/document/"
    before = api.get(path)

    track("main", "release-*")
    assert [point["run"] for point in api.history("cast")] == [each["id"] for each in pushes]
    assert api.get(path) | {"base": "c0"} == before
    assert {api.get(f"runs/{each['id']}/")["kind"] for each in others} == {"candidate"}
    assert [each["first_bad"] for each in api.alerts()] == ["c21"]
    assert Result.objects.count() == 83
    for each in Track.objects.all():
        assert each.series_count == Series.objects.filter(track=each).count()

    api.post_run(run(42, cases[-1], branch="release-1"))
    deliver()
    assert len(api.history("cast")) == 41 and mailoutbox == []


def test_a_run_that_was_given_a_base_on_a_tracked_branch_stays_a_candidate(api, track):
    api.post_each([1.0])
    api.post_run(run(2, 9.0, base="c1"))
    track("release")
    track("main")
    assert points(api) == {"main": 1}


def test_a_change_that_is_refused_changes_nothing(api, settings):
    posted = api.post_run(run(1, 1.0, branch="release"))
    settings.PERFDB_SERIES_LIMIT = 1
    assert api.request("PATCH", "", {"tracked_branches": ["release"]}).status_code == 400
    assert api.get("")["tracked_branches"] == ["main", "master"]
    assert api.get(f"runs/{posted['id']}/")["kind"] == "candidate"


def test_a_step_after_a_branch_is_tracked_is_emailed(api, track, subscribed, mailoutbox):
    api.post_history(noisy(100), branch="release")
    track("main", "release")
    api.post_each(noisy(130, each=6), first=21, branch="release")
    deliver()
    assert ([each["first_bad"] for each in api.alerts()], len(mailoutbox)) == (["c21"], 1)


def test_tracking_a_branch_leaves_out_what_was_force_pushed_away(api, track):
    api.post_history(noisy(100) + noisy(130, each=6), branch="release")
    api.post_run(run(27, 100, branch="release", commit=commit(27) | {"parents": ["c20"]}))
    track("main", "release")
    assert api.alerts() == []
    assert [point["commit"] for point in api.history()][-2:] == ["c20", "c27"]
