"""An upload that repeats its track's last one is filed from memory, which must never go stale."""

from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from perfdb.maintenance import retention
from perfdb.results.models import Result, Run, Series, Track
from tests.support.runs import metric, run


def values(api, text):
    return [point["value"] for point in api.history(text)]


def test_an_upload_of_the_same_cases_needs_no_look_at_the_series(api):
    api.post_run(run(1, {"x": 1.0, "y": 2.0}))
    with CaptureQueriesContext(connection) as queries:
        api.send("runs/", run(2, {"x": 3.0, "y": 4.0}))
    assert not [query for query in queries if '"results_series"' in query["sql"]]
    assert (values(api, "x"), values(api, "y")) == ([1, 3], [2, 4])


def test_values_follow_their_names_when_the_order_or_the_cases_change(api):
    uploads = ["xy", "xy", "yx", "yx", "yzx", "yzx", "x", "xy"]
    api.post_each([{name: float(ord(name)) for name in cases} for cases in uploads])
    for name in "xyz":
        assert values(api, name) == [ord(name)] * sum(name in cases for cases in uploads)


def test_a_merge_redirects_the_very_next_upload(api):
    api.post_each([{"new": 1.0}, {"old": 2.0}, {"old": 3.0}])
    new = api.series("new")["id"]
    api.send(f"series/{api.series('old')['id']}/merge/", {"into": new})
    api.post_each([{"old": 4.0}, {"old": 5.0}], first=4)
    assert values(api, "new") == [1, 2, 3, 4, 5]


def test_values_follow_their_units(api):
    api.post_each([{"a": metric(1, unit)} for unit in ("s", "s", "B", "B", "s", "")])
    assert {s["unit"]: s["points"] for s in api.list("series/")} == {"s": 3, "B": 2, "": 1}


def test_a_direction_turns_back_after_an_upload_that_was_not_remembered(api):
    lower = {"a": metric(1, better="lower"), "b": metric(1, "s")}
    higher = {"a": metric(1, better="higher"), "b": metric(1, "B")}
    seen = []
    for number, entries in enumerate([lower, lower, higher, lower], 1):
        api.post_run(run(number, entries))
        seen.append(Series.objects.get(name="a").better)
    assert seen == ["lower", "lower", "higher", "lower"]


def test_a_merged_name_turns_its_series_once(api):
    api.post_each([{"new": metric(1)}, {"old": metric(1)}])
    api.send(f"series/{api.series('old')['id']}/merge/", {"into": api.series("new")["id"]})
    api.post_run(run(3, {"old": metric(1, better="lower")}))
    api.send("runs/", run(4, {"old": metric(1, better="lower"), "other": 1.0}))
    assert api.series("new")["better"] == "lower" and not Track.objects.get().stale


def test_a_candidate_gets_new_series_once_retention_has_deleted_the_old(api):
    api.post_each([1.0, 1.0], base="c0")
    Run.objects.update(received_at=timezone.now() - timedelta(days=2))
    api.send(api.root, {"keep_candidates_days": 1}, "PATCH")
    retention.sweep()
    api.post_run(run(3, 2.0, base="c0"))
    assert list(Result.objects.values_list("series", "value")) == [(Series.objects.get().pk, 2)]
