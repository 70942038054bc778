"""A team lead's questions, each answered by following links from the overview."""

import html
import re
from datetime import UTC, datetime

import pytest
from django.utils import timezone

from tests.support.runs import noisy, run


@pytest.fixture
def follow(api, admin, monkeypatch):
    """Clicks the links of these names in turn, and gives the last page's words."""
    documents = []
    lines = zip(noisy(1, 0.8, each=12), noisy(1, 1, each=12, noise=0.2), strict=True)
    for number, (value, loud) in enumerate(lines, 1):
        for environment, device, scale in (("x86", "cpu", 1), ("h100", "cuda", 0.1)):
            values = {"matmul": value, "topk": loud}
            entries = {
                name: {"params": {"device": device}, "wall_time": each * scale}
                for name, each in values.items()
            }
            documents.append(run(number, entries, environment=environment))
    api.post_run(documents)
    for name, commit in (("v1.0", "c5"), ("v1.1", "c20")):
        api.send("tags/", {"name": name, "commit": commit})
    monkeypatch.setattr(timezone, "now", lambda: datetime(2025, 2, 1, tzinfo=UTC))

    def click(*names):
        page = admin.get("/p/demo/").text
        for name in names:
            link = re.search(rf'<a [^>]*href="([^"]+)"[^>]*>{name}</a>', page)
            page = admin.get(html.unescape(link[1])).text
        return " ".join(re.sub("<[^>]+>", " ", page.partition("<main")[2]).split())

    return click


def test_each_question_is_answered_within_two_clicks(follow):
    quarter = follow("Report", "This quarter")
    assert re.search(r"Q1 2025 .* Overall 10\.\d% better .* Got better 2 ", quarter)
    release = follow("Report", "Latest release")
    assert re.search(r"From v1.0 to v1.1 .* Improvements 1 .* matmul .* At c13 ", release)
    assert "device=cuda is 10.0× faster than device=cpu" in follow("Compare", "CPU against GPU")
    assert re.search(r"Failures topk device=cpu Too noisy", follow("Health"))


@pytest.mark.parametrize("runs", [0, 1])
def test_every_link_of_a_young_projects_pages_leads_somewhere(api, admin, runs):
    for _ in range(runs):
        api.post_run({"entries": [{"name": "a", "wall_time": 1}]})
    for path in ("report/", "health/", "compare/"):
        main = admin.get(f"/p/demo/{path}").text.partition("<main")[2]
        for link in set(re.findall(r'<a [^>]*href="(/p/[^"]+)"', main)):
            assert admin.get(html.unescape(link)).status_code == 200, link
