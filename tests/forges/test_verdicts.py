"""A candidate's status and comment, on the stand-ins for GitHub and GitLab."""

import re
from datetime import timedelta

import pytest
from django.db.models import F

from perfdb.forges.models import ForgeTask
from perfdb.measure.side_by_side import SideBySide
from perfdb.projects.locks import locked
from perfdb.results.gate.outcomes import store_outcome
from tests.support.forges import post_main, post_to_forges, sha
from tests.support.runs import run
from tests.support.side_by_side import measured, post_in_turns

HEAD, NEXT = sha("head"), sha("next")
PLACE = {"branch": "topic", "base": sha(20), "pull_request": 7}


@pytest.fixture
def check(api):
    """Posts a candidate of pull request 7, on a main branch whose two benchmarks take 1 s."""
    post_main(api, 1.0, names=("parse", "print"))

    def post(values, commit=HEAD, **fields):
        values = values if isinstance(values, dict) else {"parse": values, "print": 1.0}
        answer = api.post_run(run(0, values, commit={"id": commit}, **PLACE | fields))
        post_to_forges()
        return answer["id"]

    return post


def prove(api, rows, commit=HEAD, **fields):
    post_in_turns(api, rows, commit, **PLACE | fields)
    post_to_forges()


def test_one_comment_follows_the_pushes_and_a_late_result_leaves_it_alone(api, either, check):
    either.connect(api)
    either.set_pull(7, HEAD)
    check({"parse": 1.2, "print": 1.5})
    (comment,) = either.comments()
    assert comment.index("`print wall_time`") < comment.index("`parse wall_time`")
    chart = re.search(r"\[\+\d+\.\d%\]\((\S+)\)", comment)[1]
    assert chart == api.series("print")["url"]

    either.set_pull(7, NEXT)
    check(1.0, NEXT)
    check({"parse": 1.21, "print": 1.51}, HEAD, base=sha(19))
    (comment,) = either.comments()
    assert f"## Performance: pass\n\nAt `{NEXT[:10]}`" in comment
    assert (either.states(HEAD), either.states(NEXT)) == (["failure"] * 2, ["success"])


def test_a_quiet_pass_makes_no_comment_and_an_improvement_does(api, github, check):
    github.connect(api)
    github.set_pull(7, HEAD)
    check(1.0)
    assert (github.states(HEAD), github.comments()) == (["success"], [])
    github.set_pull(7, NEXT)
    check(0.5, NEXT)
    assert "| better |" in github.comments()[0]


def test_shards_give_one_verdict_which_waits_for_the_last(api, either, check):
    either.connect(api)
    either.set_pull(7, HEAD)
    check({"parse": 1.0})
    check({"parse": 1.001})
    assert (either.states(HEAD), either.comments()) == (["pending"], [])
    check({"print": 1.0})
    assert (either.states(HEAD), either.comments()) == (["pending", "success"], [])
    assert not ForgeTask.objects.exclude(error="")


@pytest.mark.parametrize(("fails", "state"), [(False, "success"), (True, "failure")])
def test_a_shard_that_never_comes_leaves_it_inconclusive(api, project, github, check, fails, state):
    github.connect(api, inconclusive_fails=fails)
    github.set_pull(7, HEAD)
    check({"parse": 1.0})
    project.runs.update(received_at=F("received_at") - timedelta(hours=1))
    post_to_forges(later=True)
    assert github.states(HEAD) == ["pending", state]
    assert "| missing |" in github.comments()[0]
    assert not ForgeTask.objects.exclude(due_at=None)


def test_suites_give_one_verdict_which_waits_for_those_that_are_required(api, github):
    github.connect(api, required_suites=["cpu", "gpu"])
    github.set_pull(7, HEAD)
    prove(api, [measured("parse", 1.0)], suite="cpu")
    assert github.statuses[-1].text == "Waiting for gpu."
    prove(api, [measured("train", 1.5)], suite="gpu", environment="h100")
    prove(api, [measured("read", 1.0)], suite="disk")
    assert github.states(HEAD) == ["pending", "failure", "failure"]
    (comment,) = github.comments()
    headings = ["`gpu` in `h100`: regression", "`cpu`: pass", "`disk`: pass"]
    assert re.findall(r"^### (.*)", comment, re.MULTILINE) == headings


def test_the_status_follows_an_acceptance_its_undoing_and_an_experiment(
    api, project, github, check
):
    github.connect(api)
    github.set_pull(7, HEAD)
    pk = check(1.5)
    (accepted,) = api.send(f"runs/{pk}/accept/", {"reason": "Worth it"})["acceptances"]
    post_to_forges()
    api.send(f"acceptances/{accepted['id']}/", method="DELETE")
    post_to_forges()
    with locked(project.pk):
        store_outcome(project.runs.get(pk=pk), SideBySide(sha(20), HEAD, [measured("parse", 1.0)]))
    post_to_forges()
    assert github.states(HEAD) == ["failure", "success", "failure", "success"]
    (comment,) = github.comments()
    assert "Proven side by side" in comment


def test_it_finds_its_own_comment_on_a_later_page_and_ignores_a_copy(api, either):
    either.connect(api)
    either.set_pull(7, HEAD)
    copied = f"<!-- perfdb verdict project=demo {HEAD} -->\nAll is well"
    for _ in range(120):
        either.add_note(7, copied, "mallory")
    prove(api, [measured("parse", 1.5)])
    either.set_pull(7, NEXT)
    prove(api, [measured("parse", 1.25)], NEXT, pull_request=None)
    (comment,) = either.comments()
    assert "+25.0%" in comment
    assert [each.body for each in either.notes[:120]] == [copied] * 120


def test_a_merge_queues_entry_gets_a_status_and_no_comment(api, github):
    github.connect(api)
    github.set_pull(7, HEAD)
    prove(api, [measured("parse", 1.5)], NEXT, branch=f"gh-readonly-queue/main/pr-7-{sha(20)}")
    assert (github.states(NEXT), github.comments()) == (["failure"], [])


def test_a_short_commit_id_gets_its_status_and_a_release_gets_none(api, github):
    github.connect(api)
    github.add_commit(HEAD)
    github.set_pull(7, HEAD)
    prove(api, [measured("parse", 1.5)], "2.13.0")
    prove(api, [measured("parse", 1.5)], HEAD[:9])
    assert [each.commit for each in github.statuses] == [HEAD]
    assert len(github.comments()) == 1


@pytest.mark.parametrize("visibility", ["public", "internal"])
def test_a_private_projects_results_stay_out_of_a_repository_that_others_read(
    api, either, visibility
):
    made = either.connect(api)
    either.set_pull(7, HEAD)
    either.visibility = visibility
    prove(api, [measured("secret-name", 1.5)], suite="secret-suite")
    (comment,) = either.comments()
    assert "## Performance: regression" in comment
    assert "secret" not in repr([each.body for each in either.requests])
    assert either.statuses[-1].text == "Regression"

    api.send(f"forges/{made['id']}/", {"share_private": True}, "PATCH")
    post_to_forges()
    assert "secret-name" in either.comments()[0]


def test_a_comment_holds_no_host_address_or_log(api, github, check):
    github.connect(api)
    github.set_pull(7, HEAD)
    error = "it broke on secret-host for ops@secret.example\nsecret-traceback"
    check({"parse": {"error": error}, "print": 1.0}, system={"hostname": "secret-host"})
    assert "it broke on [host]" in github.comments()[0]
    assert "secret" not in repr([each.body for each in github.requests])


def test_an_uploads_words_are_no_commands_and_fit_the_status(api, either):
    either.connect(api)
    either.set_pull(7, HEAD)
    prove(api, [measured("parse", 1.0)], problem="/merge @all \U0001f680 " + "long " * 60)
    assert "\u2060/merge @\u2060all" in either.comments()[0]
    assert len(either.statuses[-1].text) == 140
