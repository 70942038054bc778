"""From a step in a history, through real experiments, to what people are told."""

import shlex

import pytest

from perfdb.projects.models import Project


def test_a_confirmed_alert_is_emailed_once_with_its_culprit(lab, client):
    commits = lab.repo.add(100, 100, 150, 150)
    lab.step(commits[0], commits[-1])
    assert (lab.alert()["proof"], lab.mail()) == (None, [])
    lab.work()
    assert (lab.alert()["proof"], lab.mail()) == ("confirmed", [])
    lab.work()
    lab.nights(commits[-1], 150, 1)

    (letter,) = lab.mail()
    assert commits[2][:10] in letter.subject and letter.subject.endswith("(confirmed)")
    assert f"{commits[2]} Change 2 (Test Author)" in letter.body
    assert "1.500× (1.500 to 1.500)" in letter.body and lab.queued() == []
    command = f"perfdb ab --suite=costs --case=work --size=nightly . {commits[1]} {commits[2]}"
    assert command in letter.body and command == lab.alert()["evidence"]["command"]

    Project.objects.update(public=True)
    page = client.get(lab.alert()["url"]).text
    assert command in page and "Culprit" in page and 'name="goal"' not in page
    assert "secret-host" not in page and str(lab.repo.path) not in page
    inbox = client.get(f"/p/{Project.objects.get().slug}/alerts/?q={commits[2][:7]}").text
    assert f"culprit <code>{commits[2][:10]}" in inbox and commits[-1][:10] not in inbox


@pytest.mark.parametrize("one_revision", [False, True])
def test_an_old_revision_that_is_now_as_slow_points_to_the_environment(lab, one_revision):
    commits = lab.repo.add(100, 100)
    lab.step(commits[0], commits[not one_revision], after=200)
    lab.repo.set_host(2)
    lab.work()
    (letter,) = lab.mail()
    assert lab.alert()["proof"] == "environment" and letter.subject.endswith("(environment)")


@pytest.mark.parametrize("one_revision", [False, True])
def test_what_is_not_reproduced_is_not_emailed_until_later_runs_stay_slow(lab, one_revision):
    commits = lab.repo.add(100, 100)
    lab.step(commits[0], commits[not one_revision])
    lab.work()
    lab.nights(commits[not one_revision], 150, 2)
    assert lab.mail() == []
    assert (lab.alert()["proof"], lab.alert()["state"]) == ("not_reproduced", "false_alarm")
    lab.nights(commits[not one_revision], 150, 1)
    (letter,) = lab.mail()
    assert (lab.alert()["proof"], lab.alert()["state"]) == ("unproven", "open")
    assert "the last 3 runs are as bad" in letter.body


@pytest.mark.parametrize(
    ("costs", "reason"),
    [(("broken", 150), "does not build"), ((125, 125), "not clearly old or new")],
)
def test_in_doubt_an_alert_is_emailed_as_unproven(lab, costs, reason):
    lab.step(*lab.repo.add(*costs))
    lab.work()
    (letter,) = lab.mail()
    assert lab.alert()["proof"] == "unproven" and letter.subject.endswith("(unproven)")
    assert "statistical finding" in letter.body and reason in letter.body


def test_another_host_cannot_clear_an_alert(lab):
    lab.step(*lab.repo.add(100, 100))
    other = lab.add_worker("other")
    assert lab.claim(lab.queued()[0]["job"], other).status_code == 409
    lab.api.send(f"workers/{lab.worker}/", method="DELETE")
    lab.work(other)
    assert lab.alert()["proof"] == "unproven"


def test_a_failure_is_confirmed_and_its_one_suspect_blamed(lab):
    commits = lab.repo.add(100, "fail")
    lab.step(*commits, after="fail")
    lab.work()
    (letter,) = lab.mail()
    assert "fails at the new revision" in letter.body and f"Culprit:\n* {commits[1]}" in letter.body


def test_uploads_that_no_worker_measured_are_emailed_at_once(lab):
    name = "it's $(a) name"
    lab.api.post_history([{name: 100}] * 20 + [{name: 150}] * 5)
    (letter,) = lab.mail()
    alert = lab.alert()
    assert alert["proof"] is None and lab.api.list("experiments/") == []
    assert letter.subject.endswith("(unproven)") and "statistical finding" in letter.body
    assert f"--case={name}" in shlex.split(alert["evidence"]["command"])
