import re
import shutil
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from perfdb.jobs.models import Schedule
from perfdb.jobs.schedules import run_now, save_schedule
from tests.support.runs import metric, noisy, run


def cases(client, query):
    return [row["name"] for row in client.get(f"/p/demo/benchmarks/?{query}").context["rows"]]


def test_an_empty_project_shows_a_command_that_fills_it(api, admin):
    text = admin.get("/p/demo/").text.replace("&#x27;", "'").replace("&quot;", '"')
    document, url = re.search(r"--data-binary '(.*)' \\\s+([^<]+)<", text).groups()
    api.send(url, document)
    assert cases(admin, "") == ["hello"]


def test_a_project_with_only_candidates_says_why_it_looks_empty(api, admin):
    assert "The tracked branches are" not in admin.get("/p/demo/").text
    api.post_run(run(1, 1.0, branch="develop"))
    assert "The tracked branches are <b>main, master</b>" in admin.get("/p/demo/").text


def test_expected_runs_are_those_of_each_schedules_last_firing(project, api, admin):
    api.post_history([1.0])
    schedule = save_schedule(Schedule(project=project, name="n", suites=["cast", "rnn", "data"]))
    run_now(schedule).jobs.update(state="done")
    jobs = run_now(schedule).jobs
    jobs.filter(order__suite="cast").update(state="done")
    jobs.filter(order__suite="rnn").update(state="missed")
    text = admin.get("/p/demo/").text
    assert "1 of 3" in text
    assert "1 did not arrive" in text


def test_queued_runs_are_not_promised_while_no_worker_is_online(project, admin):
    run_now(save_schedule(Schedule(project=project, name="n", suites=["cast"])))
    assert "No worker is online" in admin.get("/p/demo/").text
    project.workers.create(name="host", environment="cpu")
    assert "No worker is online" not in admin.get("/p/demo/").text


def test_a_suite_that_goes_quiet_is_overdue(api, admin):
    for suite, silence in (("alive", 0), ("quiet", 3)):
        days = [timezone.now() - timedelta(days=silence + 6 - n) for n in range(1, 7)]
        api.post_run(
            [run(n, 1.0, suite=suite, started_at=day.isoformat()) for n, day in enumerate(days, 1)]
        )
    assert [trend.overdue for trend in admin.get("/p/demo/").context["trends"]] == [False, True]


def test_a_trend_heeds_direction_and_ignores_a_series_that_arrives(api, admin):
    before = {"time": 1.0, "rate": metric(100, "1/s")}
    after = {"time": 2.0, "rate": metric(50, "1/s"), "late": 1000.0}
    api.post_history([before] * 5 + [after] * 5)
    (trend,) = admin.get("/p/demo/").context["trends"]
    assert trend.index == pytest.approx([1] * 5 + [2] * 5)


def test_movers_are_measured_from_the_chosen_revision(api, admin):
    levels = zip(noisy(1, 2, 2), noisy(1, 1, 0.7, seed=1), [1.0] * 60, strict=True)
    api.post_history([{"early": a, "late": b, "flat": c} for a, b, c in levels])
    for since, names in (("c1", ["early", "late"]), ("c30", ["late"]), ("c60", [])):
        movers = admin.get(f"/p/demo/?since={since}").context["movers"]
        assert [mover.series.name for mover in movers] == names
    assert "No tracked branch has a run of" in admin.get("/p/demo/?since=c999").text


def test_numbers_in_params_sort_by_size(api, admin):
    entries = [{"name": "f", "params": {"n": n}, "wall_time": 1} for n in (1024, 64, 256)]
    rows = admin.get(api.post_run(run(1, {}, entries=entries))["url"]).context["rows"]
    ordered = ["f [n=64]", "f [n=256]", "f [n=1024]"]
    assert [row.result.series.case for row in rows] == ordered
    relatives = admin.get(api.series("n=64")["url"]).context["relatives"]
    assert [series.case for series in relatives] == ordered[1:]


def test_benchmarks_sort_by_change_and_by_noise(api, admin):
    levels = zip(noisy(1, 1), noisy(1, 1.5), noisy(1, 1, noise=0.03), strict=True)
    api.post_history([{"a": a, "b": b, "c": c} for a, b, c in levels])
    assert cases(admin, "sort=change")[0] == "b"
    assert cases(admin, "sort=noise")[0] == "c"
    assert cases(admin, "show=regressed") == ["b"]


def test_the_list_of_runs_is_paged_without_gaps(api, admin):
    api.post_history([1.0] * 55)
    first = admin.get("/p/demo/runs/").context["page"]
    second = admin.get(f"/p/demo/runs/?below={first.older}").context["page"]
    assert [each.commit for each in first.rows + second.rows] == [f"c{n}" for n in range(55, 0, -1)]


@pytest.mark.parametrize("name", ["c2", "work", "17", "%2317"])
def test_an_author_finds_a_run_by_commit_branch_or_pull_request(api, admin, name):
    api.post_history([1.0])
    candidate = api.post_run(run(2, 1.0, branch="work", pull_request="17"))
    found = admin.get(f"/p/demo/runs/?q={name}").context["page"].rows
    assert [each.pk for each in found] == [candidate["id"]]


def test_the_chart_marks_changes_failures_and_system_changes(api, admin):
    documents = [run(n, value * 1e-3) for n, value in enumerate(noisy(2.0, 3.0), 1)]
    documents[9]["entries"] = [{"name": "bench", "error": "it broke"}]
    for place, document in enumerate(documents):
        document["system"] = {"software": {"driver": "1" if place < 30 else "2"}}
    api.post_run(documents)
    data = admin.get(f"{api.series()['url']}chart.json").json()
    (change,), (failure,), (system,) = data["changes"], data["failures"], data["systems"]
    assert [data["commits"][each["x"]] for each in (change, failure, system)] == [
        "c21",
        "c10",
        "c31",
    ]
    assert (data["unit"], round(change["after"], 1)) == ("ms", 3.0)
    assert system["lines"] == ["software.driver: 1 → 2"]


def test_overlaid_environments_share_the_places_of_their_revisions(api, admin):
    api.post_run([run(n, 1.0, environment="cpu") for n in (1, 2, 4)])
    api.post_run([run(n, 2.0, environment="gpu") for n in (2, 3, 4)])
    cpu, gpu = api.series("cpu"), api.series("gpu")
    assert [each.pk for each in admin.get(cpu["url"]).context["relatives"]] == [gpu["id"]]
    data = admin.get(f"{cpu['url']}chart.json?overlay={gpu['id']}").json()
    assert [line["x"] for line in data["lines"]] == [[0, 1, 3], [1, 2, 3]]


def test_an_overlay_is_named_by_what_sets_it_apart(api, admin):
    grid = [{"n": 1, "to": "int8"}, {"n": 2, "to": "int8"}, {"n": 1}]
    entries = [{"name": "f", "params": params, "wall_time": 1} for params in grid]
    api.post_run(run(1, {}, entries=entries))
    api.post_run(run(1, {}, entries=entries[:1], environment="gpu"))
    page = admin.get(api.series("n=1+int8+default")["url"]).text
    assert re.findall(r'overlay=\d+">([^<]*)<', page) == ["gpu", "no to", "n=2"]


def test_a_candidates_series_leads_to_its_history(api, admin):
    api.post_history([1.0])
    candidate = api.post_run(run(2, {"bench": 1.0, "new": 1.0}, branch="work"))
    rows = admin.get(candidate["url"]).context["rows"]
    known, new = (f"/p/demo/series/{row.result.series_id}/" for row in rows)
    assert api.series()["url"].endswith(admin.get(known).url)
    assert "Only candidates have measured this" in admin.get(new).text


def test_the_chart_library_is_served_compressed_and_cacheable(api, admin):
    api.post_history([1.0])
    assert "plotly" not in admin.get("/p/demo/").text
    url = re.search(r'"(/static/plotly[^"]+)"', admin.get(api.series()["url"]).text)[1]
    response = admin.get(url, headers={"Accept-Encoding": "gzip"})
    assert (response.status_code, response["Content-Encoding"]) == (200, "gzip")
    assert "immutable" in response["Cache-Control"]
    assert len(response.getvalue()) < 2_000_000


def test_static_files_are_collected_once_and_again_if_they_are_deleted(db, settings):
    manifest = settings.STATIC_ROOT / "staticfiles.json"
    url = re.search(r'"(/static/web/base\.\w+\.css)"', Client().get("/").text)[1]
    written = manifest.stat().st_mtime_ns
    assert Client().get(url).status_code == 200
    assert manifest.stat().st_mtime_ns == written
    shutil.rmtree(settings.STATIC_ROOT)
    assert Client().get(url).status_code == 200
