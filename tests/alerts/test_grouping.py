from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from perfdb.alerts.analysis import analyze_track
from tests.support.runs import noisy, run


def post_sparse(api, suite, numbers, step):
    values = noisy(1, each=len(numbers))
    pairs = zip(numbers, values, strict=True)
    api.post_run([run(n, v * (1.3 if n >= step else 1), suite=suite) for n, v in pairs])


def summary(api):
    return sorted((a["last_good"], a["first_bad"], len(a["changes"])) for a in api.alerts())


def test_series_that_step_together_form_one_alert_across_suites_and_environments(api):
    api.post_history([{"a": v, "b": 2 * v} for v in noisy(100, 130)])
    api.post_history(noisy(5, 9), suite="other", environment="h100")
    assert summary(api) == [("c20", "c21", 3)]
    assert api.alerts()[0]["title"].startswith("bench wall_time +8")


def test_ranges_that_do_not_overlap_are_two_alerts_ranked_by_size(api):
    small, large = noisy(100, 110), noisy(100, each=21) + noisy(200, each=19)
    api.post_history([{"a": a, "b": b} for a, b in zip(small, large, strict=True)])
    assert [alert["first_bad"] for alert in api.alerts()] == ["c22", "c21"]


def test_an_alert_keeps_only_the_suspects_that_all_its_changes_share(api):
    post_sparse(api, "tens", range(10, 400, 10), step=205)
    post_sparse(api, "sevens", range(7, 400, 7), step=205)
    assert summary(api) == [("c203", "c210", 2)]


def test_backfill_narrows_the_range_and_keeps_the_triage(api):
    post_sparse(api, "suite", range(10, 400, 10), step=205)
    (alert,) = api.alerts()
    api.send(f"alerts/{alert['id']}/", {"state": "acknowledged"}, "PATCH")
    post_sparse(api, "suite", range(201, 210), step=205)
    (narrowed,) = api.alerts()
    assert (narrowed["id"], narrowed["state"]) == (alert["id"], "acknowledged")
    assert summary(api) == [("c204", "c205", 1)]


def test_backfill_that_shows_two_causes_splits_the_alert(api):
    for numbers in (range(10, 400, 10), range(201, 210)):
        assert len(api.alerts()) == (numbers[0] == 201)
        post_sparse(api, "early", numbers, step=202)
        post_sparse(api, "late", numbers, step=208)
    assert summary(api) == [("c201", "c202", 1), ("c207", "c208", 1)]


def test_a_step_within_one_revision_is_laid_on_the_environment(api):
    for suite, minute in [("first", "00"), ("second", "10")]:
        api.post_run(
            [
                run(1, value, suite=suite, commit={"id": "2.13.0"})
                | {"started_at": f"2025-03-{day:02}T02:{minute}:00Z"}
                | {"system": {"hostname": f"h{day}", "software": {"driver": 580 + (day > 14)}}}
                for day, value in enumerate(noisy(100, 130, each=14), 1)
            ]
        )
    (alert,) = api.alerts()
    assert alert["same_revision"] and alert["breadth"] == 2
    differences = api.get(f"alerts/{alert['id']}/")["system_differences"]
    assert differences == [{"key": "software.driver", "before": "580", "after": "581"}]


def test_tracks_analysed_at_the_same_time_still_form_one_alert(transactional_db, api, project):
    for suite in "abcd":
        api.send("runs/", [run(n, v, suite=suite) for n, v in enumerate(noisy(100, 130), 1)])

    def analyze(track_id):
        try:
            analyze_track(track_id)
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(analyze, [*project.tracks.values_list("id", flat=True)] * 2))
    assert summary(api) == [("c20", "c21", 4)]
