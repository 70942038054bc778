"""A candidate's verdict is stored when it is reached, whether or not anyone asks for it."""

import pytest

from perfdb.events.models import Event
from perfdb.results.gate import stored_verdicts
from perfdb.results.models import CandidateVerdict, Run
from tests.support.runs import noisy, run


@pytest.fixture
def main(api):
    api.post_history(noisy(100))
    return api


def push(api, value, name="pr1", base="c20"):
    document = run(0, value, branch="topic", commit={"id": name, "parents": [base]}, base=base)
    return api.send("runs/", document)["id"]


def events():
    """Those of all verdicts, once the worker has caught up."""
    stored_verdicts.judge_stale()
    changes = Event.objects.filter(type="verdict.changed").order_by("id")
    return [(event.data["run"], event.data["verdict"]) for event in changes]


def test_a_verdict_is_stored_and_announced_once(main):
    pk = push(main, 150)
    assert main.get(f"runs/{pk}/")["verdict"] is None
    assert events() == [(pk, "regression")]
    assert main.get(f"runs/{pk}/")["verdict"] == "regression"
    assert main.get(f"runs/{pk}/comparison/")["verdict"] == "regression"
    main.post_run(run(21, 100))
    assert not CandidateVerdict.objects.get().stale and len(events()) == 1


def test_an_acceptance_changes_it_for_later_pushes_too(main):
    first, second = push(main, 150), push(main, 151, "pr2")
    events()
    main.send(f"runs/{first}/accept/", {"reason": "needed"})
    assert sorted(events()[2:]) == [(first, "pass"), (second, "pass")]


def test_runs_of_one_commit_share_a_verdict(main):
    verdicts = [(push(main, value), events()[-1]) for value in (150, 100, 100.1)]
    assert [event for _, event in verdicts] == [
        (verdicts[0][0], "regression"),
        (verdicts[1][0], "inconclusive"),
        (verdicts[2][0], "pass"),
    ]
    assert CandidateVerdict.objects.count() == 1


def test_it_follows_a_base_that_is_measured_later(main):
    pk = push(main, 150, base="c21")
    assert events() == [(pk, "inconclusive")]
    main.post_run(run(21, 150))
    assert events()[1:] == [(pk, "pass")]


def test_it_follows_a_new_rule(main):
    pk = push(main, 110)
    events()
    main.send("rules/", {"pattern": "bench", "relative_floor": 0.2})
    assert events()[1:] == [(pk, "pass")]


def test_it_follows_a_series_that_is_archived(main):
    pk = push(main, 150)
    events()
    main.send(f"series/{main.get('series/')['results'][0]['id']}/", {"archived": True}, "PATCH")
    assert events()[1:] == [(pk, "inconclusive")]


def test_a_verdict_that_was_overtaken_while_it_was_worked_out_is_not_stored(main, monkeypatch):
    pk, compare = push(main, 150), stored_verdicts.compare_run

    def overtaken(candidate):
        comparison = compare(candidate)
        push(main, 100)
        return comparison

    with monkeypatch.context() as patch:
        patch.setattr(stored_verdicts, "compare_run", overtaken)
        stored_verdicts.judge_run(Run.objects.get(pk=pk))
    assert [verdict for _, verdict in events()] == ["inconclusive"]


def test_those_with_no_verdict_go_first_and_a_failure_holds_up_no_other(main):
    waited_for, judged_before, broken = (push(main, 100, name) for name in ("a", "b", "c"))
    main.get(f"runs/{judged_before}/comparison/")
    CandidateVerdict.objects.update(stale=True)
    order = []

    def judge(each):
        order.append(each.pk)
        if each.pk == broken:
            raise ZeroDivisionError
        return stored_verdicts.judge_run(each)

    with pytest.raises(ZeroDivisionError):
        stored_verdicts.judge_stale(judge)
    assert order == [broken, waited_for, judged_before]
