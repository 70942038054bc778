"""A candidate that was measured in turns with its base is judged by that, under the rules."""

import gzip
import json

import pytest

from perfdb.events.models import Event
from perfdb.projects.models import Project
from perfdb.results.gate.stored_verdicts import judge_stale
from perfdb.results.models import ExperimentOutcome, Run, Series
from tests.results.test_gate import candidate, verdicts
from tests.support.runs import noisy
from tests.support.side_by_side import failing, gone, in_turns, measured, post_in_turns


@pytest.fixture
def main(api):
    api.post_history([{"a": value, "b": value} for value in noisy(100)])
    return api


def test_it_needs_no_history_and_has_one_verdict_from_the_start(api, client):
    rows = [measured("a", 1.2), measured("b", 1.0), gone("<b>c")]
    comparison = post_in_turns(api, rows, branch="main")
    assert (comparison["verdict"], comparison["base"]["runs"]) == ("regression", [])
    (pk,) = comparison["head"]["runs"]
    judge_stale()
    assert [event.data["verdict"] for event in Event.objects.all()] == ["regression"]
    assert api.get(f"runs/{pk}/")["kind"] == "candidate"
    assert api.get(f"runs/{pk}/comparison/") == comparison

    Project.objects.update(public=True)
    page = client.get(comparison["url"]).text
    assert "Proven side by side: 2 of 2 series." in page and page.count(">proven<") == 4
    assert "/series/0/" not in page and "&lt;b&gt;c" in page
    assert client.get(f"/p/demo/series/{comparison['rows'][0]['series']}/").status_code == 200


def test_a_gzipped_retry_stores_nothing_more(api):
    body, key = (
        gzip.compress(json.dumps(in_turns([measured("a", 1)])).encode()),
        {"Idempotency-Key": "k"},
    )
    answers = [api.request("POST", "runs/side-by-side/", body, key) for _ in range(2)]
    assert [each.status_code for each in answers] == [201, 200]
    other = api.request("POST", "runs/side-by-side/", in_turns([measured("a", 2)]), key)
    assert other.status_code == 409 and ExperimentOutcome.objects.count() == 1


@pytest.mark.parametrize("base", ["c20", None])
def test_a_base_that_does_not_build_is_inconclusive(main, base):
    comparison = post_in_turns(main, [], base=base, problem="the base does not build")
    assert (comparison["verdict"], comparison["reason"]) == (
        "inconclusive",
        "the base does not build",
    )
    assert main.request("GET", comparison["url"]).status_code == 200


@pytest.mark.parametrize(
    ("change", "field"),
    [
        (lambda body: body.pop("outcome"), "outcome"),
        (lambda body: body["run"].pop("entries"), "run.entries"),
        (lambda body: body["run"].update(base="other"), "run.base"),
        (lambda body: body["outcome"].update(problem="\0"), "outcome.problem"),
        (lambda body: body["outcome"]["rows"][0].update(ratio="2"), "outcome.rows[0].ratio"),
        (lambda body: body["outcome"]["rows"][0].update(ratio=1e299), "outcome.rows[0]"),
        (lambda body: body["outcome"]["rows"][0].update(old=None), "outcome.rows[0]"),
        (lambda body: body["outcome"]["rows"][0].update(name="b"), "outcome.rows[1]"),
    ],
)
def test_bad_input_is_refused_whole(api, change, field):
    body = in_turns([measured("a", 1.2), measured("b", 1)])
    change(body)
    refusal = api.request("POST", "runs/side-by-side/", body)
    assert (refusal.status_code, refusal.json()["field"]) == (400, field)
    assert not Run.objects.exists()


def test_over_reruns_the_newest_decisive_row_wins(api):
    assert (
        post_in_turns(api, [measured("a", 1.2), failing("b")])["reason"]
        == "1 worse, 1 newly failing"
    )
    unsure = post_in_turns(api, [measured("a", 1.0, spread=0.5), measured("b", 1.0)])
    assert (verdicts(unsure), unsure["failed"]) == ({"a": "worse", "b": "same"}, [])
    assert post_in_turns(api, [measured("a", 1.0), measured("b", 1.0, 0.5)])["verdict"] == "pass"
    assert post_in_turns(api, [measured("a", 1.0, 0.5)], base="c21")["verdict"] == "inconclusive"


def test_beside_an_ordinary_run_only_proven_rows_replace_those_of_the_history(main):
    candidate(main, {"a": 150, "b": 150}, base="c20")
    rows = [measured("a", 1.0), measured("b", 1.5, spread=0.9)]
    found = {row["name"]: row for row in post_in_turns(main, rows)["rows"]}
    assert (found["a"]["verdict"], found["a"]["proven"]) == ("same", True)
    assert (found["b"]["verdict"], found["b"]["proven"]) == ("worse", False)


def test_rules_and_archived_series_apply(main):
    rows = [measured("a", 1.2), gone("b"), measured("loud", 2), failing("loud too")]
    rows += [measured("a vague one", 1.0, spread=0.15)]
    comparison = post_in_turns(main, rows)
    assert comparison["reason"] == "2 worse, 1 newly failing"
    assert comparison["rows"][1]["series"] == Series.objects.get(name="a", track__branch="main").pk
    url = f"runs/{comparison['head']['runs'][0]}/comparison/"
    main.send("rules/", {"pattern": "a*", "relative_floor": 0.3})
    main.send("rules/", {"pattern": "loud*", "mute": True, "reason": "noisy"})
    assert main.get(url)["reason"] == "1 missing"
    main.send(f"series/{comparison['missing'][0]['series']}/", {"archived": True}, "PATCH")
    final = main.get(url)
    assert (final["verdict"], verdicts(final)["a"]) == ("pass", "same")
