"""Forges that are down, slow, rate-limited or moved."""

import threading
import time
from datetime import timedelta

import pytest
from django.utils import timezone

from perfdb.alerts.proof import prove_candidates
from perfdb.client.forges.http import ForgeDown, Http
from perfdb.forges.models import Connection, ForgeTask
from perfdb.notify.outbox import dispatch_events
from perfdb.projects.models import Project
from perfdb.server.celery import post_to_forges as celery_task
from testbed.forge_stand_in import TOKEN, Answer
from testbed.servers import wait_for
from tests.support.forges import post_to_forges, sha
from tests.support.runs import Api
from tests.support.side_by_side import measured, post_in_turns

HEAD = sha("head")


def slow_pull_request(api, forge, ratio=1.5, commit=HEAD):
    forge.set_pull(7, commit)
    post_in_turns(api, [measured("parse", ratio)], commit, sha("base"), pull_request=7)


def answer_with(*arguments, only=None):
    def refuse(request):
        if only is None or only(request):
            raise Answer(*arguments)

    return refuse


def mend(forge):
    forge.before = forge.after = lambda request: None


@pytest.fixture
def other(make_token, gitlab):
    """A second project, on the other forge."""
    api = Api("other", make_token(Project.objects.create(slug="other"), "admin"))
    gitlab.connect(api)
    return api


def test_a_forge_that_is_down_is_retried_and_holds_up_no_other(api, github, gitlab, other):
    github.connect(api)
    github.before = answer_with(503, "Service Unavailable")
    slow_pull_request(api, github)
    slow_pull_request(other, gitlab)
    for _ in range(10):
        post_to_forges(later=True)
    assert gitlab.states(HEAD) == ["failure"]
    assert api.list("forges/")[0]["error"] == "Service Unavailable (HTTP 503)"

    slow_pull_request(api, github, 1.25, sha("next"))
    asked = len(github.requests)
    post_to_forges()
    assert len(github.requests) == asked

    mend(github)
    post_to_forges(later=True)
    assert github.states(HEAD) == github.states(sha("next")) == ["failure"]
    (comment,) = github.comments()
    assert "+25.0%" in comment
    assert api.list("forges/")[0]["error"] == ""


@pytest.mark.django_db(transaction=True)
def test_a_forge_that_hangs_holds_up_no_other(api, github, gitlab, other):
    github.connect(api)
    reached, released = threading.Event(), threading.Event()
    github.before = lambda request: (reached.set(), released.wait(60))
    slow_pull_request(api, github)
    slow_pull_request(other, gitlab)
    prove_candidates.sweep()
    dispatch_events()
    ForgeTask.objects.filter(connection__kind="github").update(due_at=timezone.now() - timedelta(1))
    try:
        celery_task()
        assert reached.wait(60)
        celery_task()
        wait_for(gitlab.comments, "the other forge's comment")
        assert github.statuses == []
    finally:
        released.set()
        for thread in threading.enumerate():
            if thread.name == "forges":
                thread.join()
    assert (github.states(HEAD), len(github.comments())) == (["failure"], 1)


@pytest.mark.parametrize(
    ("status", "message", "headers", "seconds"),
    [
        (403, "API rate limit exceeded", {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 1}, 900),
        (403, "You have exceeded a secondary rate limit", {}, 60),
        (429, "Retry later", {"Retry-After": 300}, 300),
        (429, "Retry later", {"RateLimit-Remaining": 0, "RateLimit-Reset": 1}, 900),
    ],
)
def test_a_rate_limit_is_waited_out(api, github, status, message, headers, seconds):
    github.connect(api)
    reset = {name: int(time.time()) + seconds for name in headers if name.endswith("Reset")}
    github.before = answer_with(status, message, headers | reset)
    slow_pull_request(api, github)
    post_to_forges()
    wait = Connection.objects.get().paused_until - timezone.now()
    assert seconds - 30 < wait.total_seconds() <= seconds


def test_a_refused_post_is_given_up_shown_and_can_be_retried(api, github, caplog):
    pk = github.connect(api)["id"]
    is_first = lambda request: HEAD in request.path  # noqa: E731
    github.before = answer_with(403, f"Token {TOKEN} may not", only=is_first)
    slow_pull_request(api, github)
    slow_pull_request(api, github, commit=sha("next"))
    for _ in range(8):
        post_to_forges(later=True)
    assert github.states(sha("next")) == ["failure"]
    (failed,) = [each for each in api.get(f"forges/{pk}/log/")["tasks"] if each["error"]]
    assert (failed["attempts"], failed["due_at"]) == (6, None)
    assert failed["error"] == "Token [token] may not (HTTP 403)"
    assert "may not" in caplog.text
    assert TOKEN not in caplog.text

    mend(github)
    api.send(f"forges/{pk}/retry/")
    post_to_forges()
    assert github.states(HEAD) == ["failure"]


def test_a_comment_whose_answer_was_lost_is_not_made_twice(api, either):
    either.connect(api)
    either.after = answer_with(502, "Bad Gateway", only=lambda request: either.notes)
    slow_pull_request(api, either)
    post_to_forges()
    assert Connection.objects.get().failures == 1
    mend(either)
    post_to_forges(later=True)
    assert len(either.comments()) == 1


def test_what_waited_for_an_expired_token_is_posted_with_its_successor(api, github):
    github.connect(api, required_suites=["suite"])
    github.tokens = {"new-token": "perf-bot"}
    slow_pull_request(api, github)
    post_to_forges()
    assert "the token is wrong or has expired" in api.list("forges/")[0]["error"]
    replaced = api.send("forges/", {"kind": "github", "url": github.url, "secret": "new-token"})
    post_to_forges()
    assert (replaced["required_suites"], github.states(HEAD)) == (["suite"], ["failure"])


def test_a_forge_that_is_no_longer_allowed_is_not_called(api, github, settings):
    github.connect(api)
    github.requests.clear()
    settings.PERFDB_OUTBOUND_ALLOW = []
    slow_pull_request(api, github)
    post_to_forges()
    assert github.requests == []
    assert "PERFDB_OUTBOUND_ALLOW" in api.list("forges/")[0]["error"]


def test_the_token_follows_a_rename_but_goes_to_no_other_server(github, gitlab):
    http = Http(f"{github.origin}/api/v3", TOKEN)
    is_old = lambda request: request.path.endswith("/old")  # noqa: E731
    github.before = answer_with(301, "Moved", {"Location": "/api/v3/repos/team/code"}, only=is_old)
    assert http.get("/repos/team/old", dict)["private"]
    github.before = answer_with(301, "Moved", {"Location": f"{gitlab.origin}/api/v4/user"})
    with pytest.raises(ForgeDown, match="redirects elsewhere"):
        http.get("/user", dict)
    assert gitlab.requests == []
