"""Whose work an acceptance covers, who gave it, and taking it back."""

import pytest

from perfdb.notify.outbox import deliver
from perfdb.results.gate.stored_verdicts import judge_stale
from tests.support.runs import noisy, run


@pytest.fixture
def main(api):
    api.post_history(noisy(100))
    return api


def push(api, name, parent="c20", author="Ann", message="Slow it down", value=130, **fields):
    commit = {"id": name, "parents": [parent], "author": author, "message": message}
    document = run(0, value, branch="patch-1", commit=commit, base="c20") | fields
    return api.get(f"runs/{api.post_run(document)['id']}/comparison/")


def accept(api, comparison):
    return api.send(f"runs/{comparison['head']['runs'][0]}/accept/", {"reason": "needed"})


@pytest.mark.parametrize(
    ("later", "verdict"),
    [
        ({"parent": "first", "author": "Bob", "message": "Fix a typo"}, "pass"),
        ({"parent": "first", "pull_request": "9", "author": None}, "pass"),
        ({"parent": "unmeasured", "message": "Two commits on"}, "pass"),
        ({"parent": "c19", "base": "c19"}, "pass"),
        ({"author": "Bob", "message": "Other work"}, "regression"),
        ({"author": "Bob", "pull_request": "9"}, "regression"),
        ({"parent": "c19", "base": "c19", "message": "Her other work"}, "regression"),
    ],
)
def test_a_branch_name_alone_does_not_make_it_the_same_work(main, later, verdict):
    accept(main, push(main, "first"))
    assert push(main, "second", **later)["verdict"] == verdict


def test_with_no_authors_another_pull_request_is_not_covered(main):
    accept(main, push(main, "first", author=None))
    assert push(main, "second", author=None, pull_request="9")["verdict"] == "regression"


def test_the_name_of_a_merged_branch_starts_afresh(main):
    accept(main, push(main, "first"))
    main.post_run(run(21, 130, commit={"id": "first", "parents": ["c20"]}))
    main.post_run(run(22, 130, commit={"id": "c22", "parents": ["first"]}))
    assert push(main, "second", "first", value=170, base="first")["acceptances"] == []


def test_it_says_who_and_why_and_can_be_undone(main, mailoutbox):
    main.send("subscriptions/", {"email": "sheriff@example.com"})
    comparison = accept(main, push(main, "first"))
    (given,), (listed,) = comparison["acceptances"], main.list("acceptances/")
    assert comparison["rows"][0]["acceptance_id"] == given["id"] == listed["id"]
    assert (given["reason"], given["case"]) == ("needed", "bench")
    assert given["actor"].startswith("token ") and given["created_at"]
    main.post_history(noisy(130), first=21)
    judge_stale()
    deliver()
    assert (main.alerts()[0]["state"], mailoutbox) == ("accepted", [])

    main.send(f"acceptances/{given['id']}/", method="DELETE")
    judge_stale()
    deliver()
    assert main.get(f"runs/{given['run']}/")["verdict"] == "regression"
    assert (main.alerts()[0]["state"], len(mailoutbox)) == ("open", 1)


def test_an_empty_choice_accepts_nothing(main):
    (pk,) = push(main, "first")["head"]["runs"]
    refusal = main.request("POST", f"runs/{pk}/accept/", {"reason": "needed", "series": []})
    assert (refusal.status_code, main.list("acceptances/")) == (400, [])
