"""Patterns name an environment, show what they match, and leave a mark where they mute."""

import html
import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.support.runs import noisy, run

RULES = "/p/demo/settings/rules/"


@pytest.fixture
def twins(api):
    for environment in ("cpu", "gpu"):
        api.post_history(
            [{"to_half": v} for v in noisy(1.0, each=12)], suite="cast", environment=environment
        )
    return {each["environment"]: each for each in api.list("series/")}


def test_muting_from_a_series_page_leaves_its_twin_alone_and_is_marked(api, admin, twins):
    link = re.search(r'href="([^"]+)#add">Mute', admin.get(twins["cpu"]["url"]).text)[1]
    link = html.unescape(link)
    assert "Matches 1 series" in admin.get(link).text
    admin.post(RULES, dict(parse_qsl(urlsplit(link).query), mute="on", reason="Noisy"))

    assert ["Muted:" in admin.get(each["url"]).text for each in twins.values()] == [
        environment == "cpu" for environment in twins
    ]
    assert admin.get("/p/demo/benchmarks/").text.count(">1 muted<") == 1
    assert {s["environment"]: s["muted"] for s in api.list("series/")} == {
        "cpu": True,
        "gpu": False,
    }
    verdicts = {}
    for environment in twins:
        where = {"suite": "cast", "environment": environment}
        candidate = api.post_run(run(99, {"to_half": 1.5}, base="c12", **where))
        verdicts[environment] = api.get(f"runs/{candidate['id']}/comparison/")["verdict"]
        api.post_history([{"to_half": v} for v in noisy(1.5, each=6)], 13, **where)
    assert verdicts["gpu"] == "regression" != verdicts["cpu"]
    assert [c["environment"] for each in api.alerts() for c in each["changes"]] == ["gpu"]


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("rules", {"relative_floor": 1}),
        ("owners", {"user": "admin"}),
        ("subscriptions", {"email": "ada@example.com"}),
    ],
)
def test_a_pattern_that_matches_nothing_is_not_saved_unawares(api, admin, twins, name, fields):
    page = f"/p/demo/settings/{name}/"
    preview = admin.post(page, fields | {"pattern": "cast/*", "preview": "1"}).text
    assert "Matches 2 series</b>, in 2 environments: cpu, gpu" in preview
    assert "Did you mean cast/*?" in admin.post(page, fields | {"pattern": "cast"}).text
    assert (
        "matches no series"
        in admin.post(page, fields | {"pattern": "*", "environment": "tpu"}).text
    )
    refused = api.request("POST", f"{name}/", fields | {"pattern": "cast"})
    assert "did you mean cast/*" in refused.json()["detail"] and api.list(f"{name}/") == []

    admin.post(page, fields | {"pattern": "later", "allow_unmatched": "on"})
    assert (
        api.send(f"{name}/", fields | {"pattern": "cast", "allow_unmatched": True})["matches"] == 0
    )
    assert api.send(f"{name}/", fields | {"pattern": "*HALF*", "environment": "g*"})["matches"] == 1
    assert len(api.list(f"{name}/")) == 3


def test_the_api_previews_a_pattern(api, twins):
    found = api.get("matches/?pattern=cast/to_half wall_time&environment=gpu")
    assert (found["total"], found["examples"]) == (1, [twins["gpu"]])
    assert api.get("matches/?pattern=to_")["suggestion"] == "to_*"


def test_a_rule_that_has_expired_is_refused(api, admin):
    rule = {"pattern": "*", "relative_floor": 1, "expires_at": "2020-01-01T00:00Z"}
    assert api.request("POST", "rules/", rule).json()["field"] == "expires_at"
    assert "This time has passed" in admin.post(RULES, rule).text
    assert api.list("rules/") == []
