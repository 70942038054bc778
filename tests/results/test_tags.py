from importlib import import_module

import pytest
from django.apps import apps

from perfdb.results.models import Tag
from tests.support.runs import commit, run


def tags(api):
    return {each["name"]: each["commit"] for each in api.list("tags/")}


def test_tags_arrive_with_a_run_in_its_query_or_from_a_tags_job(api):
    api.post_run(run(1, 1.0, commit=commit(1) | {"tags": ["refs/tags/v1", "nightly"]}))
    api.post_run(run(2, 1.0), "tags=v2,nightly")
    api.post_run(run(3, 1.0, branch="tags/v3"))
    api.post_run(run(4, 1.0, pull_request=7), "tags=v1")
    assert tags(api) == {"v1": "c1", "v2": "c2", "nightly": "c2", "v3": "c3"}


def test_a_retry_adds_its_tags_and_no_run(api):
    assert api.post_run(run(1, 1.0))["id"] == api.post_run(run(1, 1.0), "tags=v1")["id"]
    assert tags(api) == {"v1": "c1"}


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"name": "v1", "commit": "c9"}, "commit"),
        ({"name": "refs/tags/", "commit": "c1"}, "name"),
        ({"name": "v" * 201, "commit": "c1"}, "name"),
        ({"name": "v1", "commit": "c9", "time": "soon"}, "time"),
    ],
)
def test_a_bad_tag_is_refused_by_its_field(api, body, field):
    api.post_run(run(1, 1.0))
    assert api.request("POST", "tags/", body).json()["field"] == field
    assert tags(api) == {}


def test_the_upgrade_tags_the_commits_of_earlier_tag_jobs(api):
    for number, branch in enumerate(("main", "tags/v1", "tags/nightly", "tags/nightly"), 1):
        api.post_run(run(number, 1.0, branch=branch))
    api.post_run(run(5, 1.0, branch="tags/forked", pull_request=7))
    Tag.objects.all().delete()
    import_module("perfdb.results.migrations.0011_tag").tag_earlier_runs(apps, None)
    assert tags(api) == {"v1": "c2", "nightly": "c4"}
