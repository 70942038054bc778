import re
from html import unescape
from urllib.parse import parse_qsl

import pytest
from django.test import Client

from perfdb.dashboards import torch_suites
from perfdb.dashboards.models import Dashboard
from perfdb.server.first_start import set_up
from tests.support.runs import run
from tests.support.sweeps import sweep
from tests.web.test_query_counts import count_queries

THREE = [{"kind": kind, "q": "add"} for kind in ("history", "scaling", "grid")]


@pytest.fixture
def board(api):
    api.post_run([run(n, {}, entries=sweep(n)) for n in (1, 2)])
    return api.send("dashboards/", {"title": "Adding", "panels": THREE})


def panels(api, board):
    return [(each["id"], each["kind"]) for each in api.get(f"dashboards/{board['id']}/")["panels"]]


def test_a_posted_dashboard_shows_what_its_searches_find_later_too(api, admin, board):
    text = admin.get(board["url"]).text
    assert (text.count('class="drawing"'), text.count('class="small-charts"')) == (2, 1)
    assert "add_more" not in text
    api.post_run(run(3, {}, entries=sweep(names=("add", "add_more"))))
    assert "add_more" in admin.get(board["url"]).text
    assert admin.get(f"{board['url']}?panel=2&format=png").content.startswith(b"\x89PNG")


def test_a_change_keeps_the_ids_that_it_sends_back(api, board):
    first, _, third = board["panels"]
    path = f"dashboards/{board['id']}/"
    api.send(path, {"panels": [third, {"kind": "scaling"}, first, first]}, "PATCH")
    assert panels(api, board) == [(3, "grid"), (4, "scaling"), (1, "history"), (5, "history")]
    assert len(api.send(path, {"title": "Other"}, "PATCH")["panels"]) == 4
    api.send(path, method="DELETE")
    assert api.list("dashboards/") == []


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"title": ""}, "title"),
        ({"days": 0}, "days"),
        ({"panels": [{"q": "add"}]}, "panels[0].kind"),
        ({"panels": [{"kind": "pie"}]}, "panels[0].kind"),
        ({"panels": [None]}, "panels[0]"),
        ({"panels": [{"kind": "grid", "query": "add"}]}, "panels[0].query"),
        ({"panels": [*THREE, {"kind": "grid", "params": ["size"]}]}, "panels[3].params"),
        ({"panels": [{"kind": "grid", "baseline": "2025-13-01"}]}, "panels[0].baseline"),
        ({"panels": THREE * 17}, "panels"),
    ],
)
def test_bad_input_is_named_and_stores_nothing(api, body, field):
    before = api.send("dashboards/", {"title": "Kept", "panels": THREE})
    for method, path in (("POST", "dashboards/"), ("PATCH", f"dashboards/{before['id']}/")):
        response = api.request(method, path, {"title": "New"} | body)
        assert (response.status_code, response.json()["field"]) == (400, field)
    assert api.list("dashboards/") == [before]


def test_the_environment_applies_to_panels_that_name_none(api, admin):
    for environment in ("x86", "gpu"):
        api.post_run(run(1, {f"on_{environment}": 1.0}, environment=environment))
    listed = [{"kind": "grid"}, {"kind": "grid", "environment": "gpu"}]
    url = api.send("dashboards/", {"title": "t", "panels": listed, "environment": "x86"})["url"]

    def shown(query):
        text = admin.get(f"{url}?{query}&format=csv").getvalue().decode()
        return [name for name in ("x86", "gpu") if f"on_{name}" in text]

    assert shown("panel=1") == ["x86"]
    assert shown("panel=1&environment=gpu") == shown("panel=2") == ["gpu"]
    assert shown("panel=1&environment=*") == ["x86", "gpu"]
    assert "?panel=1&amp;environment=gpu&amp;format=png" in admin.get(f"{url}?environment=gpu").text


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("days=0", "days"),
        ("days=week", "days"),
        ("since=soon", "since"),
        ("since=2025-02-01&until=2025-01-01", "until"),
        ("format=csv", "panel"),
        ("panel=1&format=pdf", "format"),
    ],
)
def test_a_bad_parameter_is_named(api, admin, query, field):
    url = api.send("dashboards/", {"title": "t", "panels": THREE})["url"]
    response = admin.get(f"{url}?{query}")
    assert (response.status_code, response.context["error"].field) == (400, field)


def test_panels_are_edited_moved_and_removed_without_javascript(api, admin, board):
    form = {"dashboard": board["id"], "panel": 2, "kind": "grid", "heat_map": "on", "q": "add"}
    preview = admin.post("/p/demo/dashboards/panel/", form, follow=True)
    assert 'class="heat' in preview.text
    assert panels(api, board)[1] == (2, "scaling")
    admin.post("/p/demo/dashboards/panel/", form | {"save": "true"})
    admin.post(f"{board['url']}arrange/", {"panel": 2, "do": "earlier"})
    admin.post(f"{board['url']}arrange/", {"panel": 3, "do": "remove"})
    assert panels(api, board) == [(2, "grid"), (1, "history")]
    # From a tab that still shows the removed panel.
    stale = admin.post(f"{board['url']}arrange/", {"panel": 3, "do": "remove"})
    assert (stale.status_code, len(panels(api, board))) == (409, 2)


def test_a_refused_panel_keeps_its_form_and_makes_no_dashboard(api, admin):
    form = {"kind": "grid", "q": "typed", "baseline": "nowhere", "new_title": "New", "save": "true"}
    for mistake in ({}, {"baseline": "", "new_title": " "}, {"kind": "pie"}):
        response = admin.post("/p/demo/dashboards/panel/", form | mistake)
        assert (response.status_code, 'value="typed"' in response.text) == (400, True)
    assert api.list("dashboards/") == []


def test_one_dashboard_is_the_front_page_and_the_overview_stays(api, admin, board):
    other = api.send("dashboards/", {"title": "Other", "front_page": True})
    assert other["url"].endswith(admin.get("/p/demo/").url)
    admin.post(f"{board['url']}settings/", {"title": "Adding", "front_page": "on"})
    assert board["url"].endswith(admin.get("/p/demo/").url)
    assert [each["front_page"] for each in api.list("dashboards/")] == [True, False]
    assert "Alert inbox" in admin.get("/p/demo/overview/").text
    assert b"suite,environment" in admin.get("/p/demo/?format=csv").getvalue()
    admin.post(f"{board['url']}remove/")
    assert "Alert inbox" in admin.get("/p/demo/").text


def test_more_panels_take_no_more_queries(api, admin, board):
    many = [panel | {"q": f"add {'e' * n}"} for n in range(8) for panel in THREE]
    larger = api.send("dashboards/", {"title": "Many", "panels": many})
    few, more = count_queries(admin, [board["url"], larger["url"]])
    assert few == more


def test_the_overview_has_a_chart_after_one_run(api, admin):
    api.post_run(run(1, {}, entries=sweep()))
    assert 'class="drawing"' in admin.get("/p/demo/").text


def test_the_first_start_makes_a_public_dashboard_of_the_torch_suites(db):
    set_up("smoke")
    set_up("smoke")
    text = Client().get(f"/p/torch/dashboards/{Dashboard.objects.get().pk}/").text
    assert all(panel.title in text for panel in torch_suites.PANELS)


def test_an_alert_and_a_comparison_offer_a_panel_of_what_they_show(api, admin, regression):
    def offered(path):
        (query,) = re.findall(r'panel/\?([^"]*)">Add to dashboard', admin.get(path).text)
        assert "<polyline" in admin.get(f"/p/demo/dashboards/panel/?{unescape(query)}").text
        return dict(parse_qsl(unescape(query)))

    assert offered(f"/p/demo/alerts/{regression['id']}/")["name"] == "bench"
    since = offered("/p/demo/compare/?before=c5&after=c30")
    assert (since["kind"], since["baseline"]) == ("grid", "c5")
    api.post_run(run(40, 0.1, environment="gpu"))
    across = offered("/p/demo/compare/?before=default&after=gpu")
    assert "geomean" in across and "environment" not in across
