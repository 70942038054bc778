from datetime import timedelta

import pytest
from django.utils import timezone

from perfdb.results.models import SeriesMerge
from tests.support.runs import analyze, noisy, run


def values(api, series):
    return [point["value"] for point in api.get(f"series/{series}/history/")["points"]]


def merge(api, old, new):
    return api.request("POST", f"series/{old}/merge/", {"into": new})


def undo(api, old):
    answer = api.request("DELETE", f"series/{old}/merge/")
    analyze()
    return answer


@pytest.fixture
def names(api):
    """The ids of three series that follow one another, and of one that every run measures."""
    api.post_history([{name: float(n), "other": 9.0} for n, name in enumerate("xyz", 1)])
    return [api.series(name)["id"] for name in ("x", "y", "z", "other")]


def cards(client):
    return {trend.track.suite: trend for trend in client.get("/p/demo/").context["trends"]}


def test_a_card_counts_the_series_that_its_list_has(api, admin, names):
    merge(api, names[0], names[1])
    api.send(f"series/{names[2]}/", {"archived": True}, "PATCH")
    assert cards(admin)["suite"].series_count == len(api.list("series/")) == 2
    assert "2 series · " in admin.get("/p/demo/").text


def test_a_trend_drops_a_series_as_soon_as_it_is_archived(api, admin):
    api.post_history([{"steady": 1.0, "wild": value} for value in (1.0, 4.0)])
    assert cards(admin)["suite"].index[-1] == pytest.approx(2)
    api.send(f"series/{api.series('wild')['id']}/", {"archived": True}, "PATCH")
    assert cards(admin)["suite"].index[-1] == pytest.approx(1)


def test_a_retired_suite_or_branch_is_not_overdue(api, admin, project):
    api.send("/api/v1/projects/demo/", {"tracked_branches": ["main", "old"]}, "PATCH")
    days = [(timezone.now() - timedelta(days=20 - n)).isoformat() for n in range(6)]
    for where in ({"suite": "a"}, {"suite": "b", "branch": "old"}):
        api.post_run([run(n, 1.0, started_at=day, **where) for n, day in enumerate(days, 1)])
    assert admin.get("/p/demo/").context["overdue"] == 2
    archive = f"/p/demo/trends/{cards(admin)['a'].track.pk}/archive/"
    admin.post(archive, {"archived": "true"})
    api.send("/api/v1/projects/demo/", {"tracked_branches": ["main"]}, "PATCH")
    assert "Overdue" not in admin.get("/p/demo/").text
    assert list(cards(admin)) == ["b", "a"]
    admin.post(archive, {"archived": "false"})
    assert cards(admin)["a"].overdue


def test_a_live_series_cannot_be_merged_into_an_archived_one(api, admin, names):
    old, new, *_ = names
    api.send(f"series/{new}/", {"archived": True}, "PATCH")
    assert merge(api, old, new).json()["field"] == "into"
    page = f"/p/demo/series/{old}/merge/"
    assert new not in [each.pk for each in admin.get(page).context["page"]]
    assert admin.post(page, {"into": new}).status_code == 400
    assert values(api, old) == [1.0]


def test_an_undone_merge_gives_back_later_uploads_under_the_old_name_too(api, admin, names):
    old, new, *_ = names
    merge(api, old, new)
    api.post_each([{"x": 4.0}, {"x": 5.0}, {"y": 6.0}], first=4)
    assert values(api, new) == [1.0, 2.0, 4.0, 5.0, 6.0]
    assert f"/series/{old}/undo-merge/" in admin.get(f"/p/demo/series/{new}/").text
    admin.post(f"/p/demo/series/{old}/undo-merge/")
    last = api.post_run(run(7, {"x": 7.0}))
    assert (values(api, old), values(api, new)) == ([1.0, 4.0, 5.0, 7.0], [2.0, 6.0])
    assert api.series("x")["points"] == 4
    assert api.get(f"runs/{last['id'] - 2}/document/")["entries"][0]["name"] == "x"
    assert undo(api, old).status_code == 400


def test_merges_in_a_row_are_undone_from_the_last(api, names):
    x, y, z, _ = names
    merge(api, x, y)
    merge(api, y, z)
    api.post_run(run(4, {"x": 4.0}))
    assert f"later merge of series {y}" in undo(api, x).json()["detail"]
    assert undo(api, y).status_code == 204
    assert (values(api, x), values(api, z)) == ([1.0, 2.0, 4.0], [3.0])
    undo(api, x)
    assert (values(api, x), values(api, y)) == ([1.0, 4.0], [2.0])


def test_a_merge_with_no_record_is_not_guessed_at(api, names):
    merge(api, names[0], names[1])
    SeriesMerge.objects.all().delete()
    assert undo(api, names[0]).status_code == 400
    assert values(api, names[1]) == [1.0, 2.0]


def test_an_undone_merge_keeps_triage_and_withdraws_the_step_that_it_made(api):
    api.post_history([{"x": value} for value in noisy(1.0, 1.3)])
    api.post_history([{"y": value} for value in noisy(3.0)], first=41)
    (alert,), old, new = api.alerts(), api.series("x")["id"], api.series("y")["id"]
    api.send(f"alerts/{alert['id']}/", {"state": "acknowledged"}, "PATCH")
    merge(api, old, new)
    analyze()
    assert len(api.alerts()) == 2
    undo(api, old)
    (kept,) = api.alerts()
    assert (kept["id"], kept["state"]) == (alert["id"], "acknowledged")
    assert [change["series"] for change in kept["changes"]] == [old]


def test_links_to_a_merged_series_keep_their_view(api, admin, names):
    old, new, third, other = names
    merge(api, old, new)
    view = f"scale=log&from=1&to=2&overlay={other}"
    assert admin.get(f"/p/demo/series/{old}/?{view}").url == f"/p/demo/series/{new}/?{view}"
    page = admin.get(f"/p/demo/series/{third}/?scale=log&overlay={old}&overlay={new}", follow=True)
    assert page.redirect_chain == [(f"/p/demo/series/{third}/?scale=log&overlay={new}", 302)]
    assert admin.get(f"/p/demo/series/{new}/?overlay={old}", follow=True).context["overlays"] == []
    for main, overlay in ((old, other), (other, old)):
        data = admin.get(f"/p/demo/series/{main}/chart.json?overlay={overlay}").json()
        assert [1.0, 2.0] in [line["y"] for line in data["lines"]]
    assert api.request("GET", f"series/{other}/chart.svg?overlay={old}").status_code == 200
