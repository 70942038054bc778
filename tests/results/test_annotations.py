from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from perfdb.results.annotations import chart_markers, read_chart_runs
from tests.support.runs import START, commit, run


def hour(number):
    return (START + timedelta(hours=number)).isoformat()


def markers(project, **where):
    """Of a chart of these runs: each one's text, and the commit that it comes to."""
    ids = project.runs.filter(**where or {"track__branch": "main"}).values_list("id", flat=True)
    runs = read_chart_runs(ids)
    (found,) = chart_markers(project, [runs.values()])
    return [(each.text, each.run and runs[each.run].commit) for each in found]


def test_a_note_at_a_commit_is_drawn_where_a_chart_has_it_or_passed_it(api, project):
    api.post_history([1.0] * 6, suite="every")
    api.post_run([run(number, 1.0, suite="nightly") for number in (1, 5)])
    api.post_run(run(6, 1.0, suite="late"))
    api.send("annotations/", {"text": "new allocator", "commit": "c3"})
    assert markers(project, track__suite="every") == [("new allocator", "c3")]
    assert markers(project, track__suite="nightly") == [("new allocator", "c5")]
    assert markers(project, track__suite="late") == []


def test_a_commit_that_was_never_measured_is_placed_by_its_child(api, project):
    api.post_run([run(number, 1.0) for number in (1, 4, 7)])
    api.send("annotations/", {"text": "between", "commit": "c3"})
    assert markers(project) == [("between", "c4")]


def test_a_commit_of_another_branch_is_not_drawn(api, project):
    api.post_run([run(number, 1.0) for number in (1, 9)])
    side = {"id": "side", "parents": ["c1"], "time": hour(4)}
    api.post_run(run(4, 1.0, branch="work", commit=side))
    api.send("annotations/", {"text": "elsewhere", "commit": "side"})
    assert markers(project) == []


def test_a_short_id_may_be_noted_before_its_commit_is_measured(api, project):
    api.send("annotations/", {"text": "early", "commit": "ABCDEF12"})
    api.post_run([run(1, 1.0), run(2, 1.0, commit=commit(2) | {"id": "abcdef12" + "0" * 32})])
    assert markers(project) == [("early", "abcdef12" + "0" * 32)]


def test_a_time_follows_the_measurements_and_a_backfill_does_not_move_it(api, project):
    started = {1: 500, 2: 102, 3: 103, 4: 104}
    api.post_run([run(number, 1.0, started_at=hour(at)) for number, at in started.items()])
    for text, at in {"too early": -5, "driver 580": 102.5, "later": 600}.items():
        api.send("annotations/", {"text": text, "time": hour(at)})
    assert markers(project) == [("driver 580", "c3"), ("later", None)]


def test_a_time_goes_by_commit_dates_in_a_history_that_was_measured_later(api, project):
    api.post_history([1.0] * 4)
    api.send("annotations/", {"text": "then", "time": hour(2.5)})
    assert markers(project) == [("then", "c3")]


def test_an_environment_or_a_suite_narrows_a_note_and_survives_a_rename(api, project):
    for environment in ("cpu", "gpu"):
        api.post_history([1.0] * 3, environment=environment)
    api.send("annotations/", {"text": "driver", "commit": "c2", "environment": "gpu"})
    api.send("annotations/", {"text": "other", "commit": "c2", "suite": "another"})
    api.send("environment-merges/", {"environment": "gpu", "into": "h100"})
    api.post_history([1.0] * 2, first=4, environment="h100")
    api.send("annotations/", {"text": "old name", "commit": "c5", "environment": "gpu"})
    assert markers(project, track__environment="cpu") == []
    notes = [each for each in markers(project, track__environment="h100") if "→" not in each[0]]
    assert notes == [("driver", "c2"), ("old name", "c5")]


def test_tags_and_changes_of_system_need_no_annotation(api, project):
    documents = [run(n, 1.0, system={"software": {"driver": str(n // 3)}}) for n in (1, 2, 3)]
    documents[1]["commit"]["tags"] = ["v1.0"]
    api.post_run(documents)
    assert markers(project) == [("v1.0", "c2"), ("software.driver: 0 → 1", "c3")]
    assert api.send("annotations/", {"text": "release", "commit": "v1.0"})["commit"] == "c2"


def test_more_charts_and_notes_take_no_more_queries(api, project):
    api.post_run([run(n, 1.0, system={"software": {"driver": str(n)}}) for n in range(1, 9)])
    runs = read_chart_runs(project.runs.values_list("id", flat=True)).values()
    counts = []
    for size in (1, 6):
        for number in range(size):
            api.send("annotations/", {"text": "note", "commit": f"c{number + 1}"})
        with CaptureQueriesContext(connection) as queries:
            chart_markers(project, [runs] * size)
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_a_note_is_listed_changed_and_deleted(api):
    made = api.send("annotations/", {"text": "driver 570", "time": "2026-12-01"})
    assert (made["time"], made["commit"]) == ("2026-12-01T00:00:00Z", None)
    changed = api.send(f"annotations/{made['id']}/", {"text": "580", "commit": "c1"}, "PATCH")
    assert (changed["text"], changed["commit"], changed["time"]) == ("580", "c1", None)
    assert api.list("annotations/") == [changed]
    api.send(f"annotations/{made['id']}/", method="DELETE")
    assert api.list("annotations/") == []


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"commit": "c1"}, "text"),
        ({"text": " ", "commit": "c1"}, "text"),
        ({"text": "x" * 501, "commit": "c1"}, "text"),
        ({"text": "x"}, "commit"),
        ({"text": "x", "commit": "c1", "time": "2026-12-01"}, "time"),
        ({"text": "x", "time": "yesterday"}, "time"),
        ({"text": "x", "time": "0001-01-01T00:00:00+05:00"}, "time"),
        ({"text": "x", "commit": "abcdef"}, "commit"),
    ],
)
def test_a_bad_note_is_refused_by_its_field(api, body, field):
    api.post_run([run(n, 1.0, commit={"id": f"abcdef{n}"}) for n in (1, 2)])
    answer = api.request("POST", "annotations/", body)
    assert (answer.status_code, answer.json()["field"]) == (400, field)
    assert api.list("annotations/") == []
