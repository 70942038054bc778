"""Profiles on pages, in the API and in email."""

import re

import msgspec
import pytest
from django.template.loader import render_to_string
from django.test import Client

from perfdb.alerts.models import Alert
from perfdb.alerts.proof.evidence import evidence_of_alert
from perfdb.charts.flame_graph import flame_graph_file
from perfdb.client.markdown import explanation_markdown
from perfdb.jobs.models import JobOutput
from perfdb.measure.experiments import Explanation, Finding
from perfdb.measure.side_by_side import SideBySide
from perfdb.projects.models import Project
from perfdb.results.models import Run
from tests.support.experiments import add_experiment
from tests.support.profiles import made_up_profile, red_frames
from tests.support.runs import run

MARKUP = "</text><script>|`&"


@pytest.fixture
def explained(regression):
    alert = Alert.objects.get()
    add_experiment(alert, "repository")
    JobOutput.objects.update(finding=msgspec.to_builtins(Finding(profile=made_up_profile(MARKUP))))
    return alert


def graph_in(page):
    return re.search(r'<svg[^>]*"Flame graph".*</svg>', page)[0]


def test_an_alert_shows_its_profile_and_only_members_see_the_code(
    api, admin, explained, regression
):
    Project.objects.update(public=True)
    for client, sees_code in ((admin, True), (Client(), False)):
        page = client.get(regression["url"]).text
        assert red_frames(graph_in(page)) == [MARKUP] and MARKUP not in page
        assert "shop.py:7" in page and "+1.8 ms" in page
        assert ("table.append" in page) == sees_code
    path = f"/api/v1/projects/demo/alerts/{explained.pk}/"
    assert api.get(path)["evidence"]["profile"]["lines"][0]["code"] == "table.append(word)"
    assert Client().get(path).json()["evidence"]["profile"]["lines"][0]["code"] is None
    assert api.list("experiments/")[0]["finding"]["profile"]["seconds"] == 0.002


def test_email_names_the_functions_and_has_no_code(explained):
    context = {"evidence": evidence_of_alert(explained)}
    text, html = (render_to_string(f"mail/proof.{kind}", context) for kind in ("txt", "html"))
    assert f"* {MARKUP} in shop.py: +1.8 ms (900 µs → 2.7 ms)" in text
    assert "+1.8 ms" in html and MARKUP not in html and "table.append" not in text + html


def test_a_comparison_shows_the_profile_that_came_with_its_run(api, admin, regression):
    posted = api.post_run(run(99, 2.0, branch="work", base="c10"))
    outcome = SideBySide("c10", "c99", profile=made_up_profile())
    outcomes = Run.objects.get(pk=posted["id"]).outcomes
    outcomes.create(side_by_side=msgspec.to_builtins(outcome), uploaded=True)
    assert red_frames(graph_in(admin.get(f"{posted['url']}comparison/").text)) == ["intern"]
    graph = re.search(r'href="([^"]+)">SVG', admin.get(f"{posted['url']}comparison/").text)[1]
    assert red_frames(admin.get(graph).text) == ["intern"]
    assert b"intern," in admin.get(f"{graph}?format=csv").getvalue()
    detail = api.get(f"/api/v1/projects/demo/runs/{posted['id']}/")
    assert detail["explanation"]["profile"]["functions"][0]["function"] == "intern"


def test_a_name_stays_text_in_a_file_and_in_markdown():
    profile = made_up_profile(f"{MARKUP}\x01")
    assert red_frames(flame_graph_file(profile)) == [f"{MARKUP} "]
    markdown = explanation_markdown("bench", Explanation(profile=profile))
    assert "| `` </text><script>\\|`& `` | `shop.py` | 900 µs → 2.7 ms | +1.8 ms |" in markdown


def test_a_runs_profile_has_source_lines_and_its_bytes_have_units(api, admin):
    case = {
        "wall_time": 1.0,
        "extras": {"process_peak_rss": 3 * 2**27, "total": 4096},
        "profile": [{"op": "aten::sort", "count": 1, "self_time": 1, "source": "model.py:8"}],
    }
    posted = api.post_run(run(1, {"bench": case}, system={"memory": {"total": 2**34}}))
    page = admin.get(posted["url"]).text
    for text in ("<code>model.py:8</code>", "<dd>384 MiB</dd>", "<dd>16 GiB</dd>", "<dd>4096</dd>"):
        assert text in page
