"""The real commands against a live service: `perfdb ci --project`, and `perfdb check --wait`."""

import json
import time

import pytest

from perfdb.cli import check, ci_tracked_branch
from tests.support.lab import Lab
from tests.support.runs import analyze


@pytest.fixture
def lab(perfdb, api, tmp_path_factory, monkeypatch):
    lab = Lab(api, tmp_path_factory.mktemp("lab"))
    monkeypatch.chdir(lab.repo.path)
    monkeypatch.delenv("CI", raising=False)
    return lab


def while_waiting(monkeypatch, module, work):
    """The service's and the worker's part, done whenever the command pauses."""

    class Clock:
        monotonic = time.monotonic
        sleep = staticmethod(lambda seconds: work())

    monkeypatch.setattr(module, "time", Clock)


def test_ci_takes_an_alert_from_uploads_alone_to_its_culprit(perfdb, lab, monkeypatch):
    lab.api.send(f"schedules/{lab.schedule}/", method="DELETE")
    lab.api.send(f"workers/{lab.worker}/", method="DELETE")
    commits = lab.repo.add(100, 100, 150, 150, 150)
    lab.upload(commits[0], 100, 20)
    while_waiting(monkeypatch, ci_tracked_branch, lambda: (analyze(), lab.mail()))
    for _ in range(5):
        code, _, errors = perfdb("ci")
        assert code == 0, errors
        if lab.api.alerts():
            break
    alert, (letter,) = lab.alert(), lab.mail()
    assert alert["proof"] == "confirmed", errors
    assert [each["id"] for each in alert["evidence"]["bisection"]["commits"]] == [commits[2]]
    assert commits[2][:10] in letter.subject and letter.subject.endswith("(confirmed)")


def test_ci_on_a_pull_request_honours_rules_and_acceptances(perfdb, lab):
    lab.repo.add(100)
    lab.repo.git("switch", "--quiet", "--create", "topic")
    lab.repo.add(120)
    code, printed, errors = perfdb("ci")
    assert code == 1 and "Proven side by side: 1 of 1 series." in printed, errors
    assert "/comparison/" in printed
    rule = lab.api.send("rules/", {"pattern": "work", "relative_floor": 0.3})
    assert perfdb("ci")[0] == 0
    lab.api.send(f"rules/{rule['id']}/", method="DELETE")
    lab.api.send(f"runs/{lab.api.list('runs/')[0]['id']}/accept/", {"reason": "needed"})
    lab.repo.add(122)
    code, printed, _ = perfdb("ci", "--json")
    assert (code, json.loads(printed)["rows"][0]["accepted"]) == (0, True)
    lab.repo.add(200)
    assert perfdb("ci")[0] == 1


@pytest.fixture
def false_alarm(lab):
    """A branch that costs the same, and a result file which says that it does not."""
    lab.allow("branches")
    lab.upload(*lab.repo.add(100), 100, 20)
    lab.propose(100)
    lab.repo.git("switch", "--quiet", "proposal")
    results = lab.repo.folder / "results.json"
    results.write_text('{"suite": "costs", "entries": [{"name": "work", "wall_time": 150}]}')
    return results


@pytest.mark.parametrize("command", [("check",), ("run", "--check", "--", "cat")])
def test_wait_gives_the_proven_verdict(perfdb, lab, false_alarm, monkeypatch, command):
    while_waiting(monkeypatch, check, lab.work)
    code, printed, errors = perfdb(command[0], "--wait", *command[1:], false_alarm)
    assert code == 0 and "Proven side by side" in printed and "Waiting for a worker" in errors


def test_without_the_proof_the_verdict_says_that_it_is_unproven(perfdb, false_alarm):
    code, printed, _ = perfdb("check", false_alarm)
    assert code == 1 and "--wait waits for it" in printed
    code, printed, errors = perfdb("check", false_alarm, "--wait", "--timeout", "0.2")
    assert code == 1 and "This verdict is unproven" in printed and "within 0.2 s" in errors
