"""Comments on culprits, issues, and the commits that a forge describes."""

import pytest

from perfdb.alerts.models import Alert
from perfdb.alerts.state import transition
from perfdb.forges.models import ForgeTask
from perfdb.projects.models import Project
from testbed.forge_stand_in import Answer
from tests.support.forges import on_main, post_main, post_to_forges, sha
from tests.support.runs import commit, noisy, run


def confirm(alert):
    alert.refresh_from_db()
    transition(alert, [("proof", "again")], proof="confirmed", proof_reason="it is 30% slower")
    post_to_forges()


@pytest.fixture
def regress(api):
    """Makes the alert of a series that steps up at commit 21."""

    def make(**fields):
        post_main(api, 1.0, 1.3, **fields)
        post_to_forges()
        return Alert.objects.get(withdrawn=False)

    return make


def test_only_a_confirmed_alert_comments_and_only_once(api, either, regress):
    either.connect(api, open_issues="confirmed")
    either.set_pull(7, sha("head"), sha(21))
    alert = regress(names=["@all #1"])
    assert (either.comments(), either.issues) == ([], [])
    confirm(alert)
    confirm(alert)
    (comment,), (issue,) = either.comments(), either.issues
    assert f"It began on `main` with {sha(21)[:10]}." in comment
    assert "| `@all #1 wall_time` |" in comment
    assert issue.title.startswith("Performance regression: @\u2060all #\u20601 wall_time +")


def test_no_pull_request_is_blamed_while_unmeasured_commits_lie_in_the_range(api, github):
    github.connect(api)
    github.set_pull(7, sha("head"), sha(42))
    api.post_run([on_main(2 * n, value) for n, value in enumerate(noisy(1.0, 1.3), 1)])
    confirm(Alert.objects.get(first_bad__commit=sha(42)))
    assert ForgeTask.objects.get(kind="culprit").tried_at
    assert github.comments() == []


def test_an_issue_is_opened_once_and_follows_its_alert(api, either, regress):
    either.connect(api, open_issues="all")

    def lose_the_answer(request):
        if request.method == "POST":
            raise Answer(502, "Bad Gateway")

    either.after = lose_the_answer
    alert = regress()
    either.after = lambda request: None
    post_to_forges(later=True)
    (issue,) = either.issues
    assert api.list("issues/")[0]["number"] == issue.number

    closed = []
    for state in ("acknowledged", "false_alarm", "open"):
        api.send(f"alerts/{alert.pk}/", {"state": state}, "PATCH")
        either.after = lose_the_answer
        post_to_forges()
        either.after = lambda request: None
        post_to_forges(later=True)
        closed.append(issue.closed)
    assert closed == [False, True, False]
    endings = [body.partition(") ")[2] for body in either.comments(issue.number)]
    assert endings == ["was a false alarm.", "is open again."]

    issue.closed = True
    post_to_forges(later=True)
    post_to_forges(later=True)
    assert (api.get(f"alerts/{alert.pk}/")["state"], issue.closed) == ("acknowledged", True)
    assert alert.trail.filter(text=f"Issue {issue.number} was closed.").count() == 1


def test_an_issue_in_a_public_repository_says_nothing_of_a_private_project(api, github, regress):
    github.visibility = "public"
    github.connect(api, open_issues="all")
    alert = regress(names=["secret-name"])
    (issue,) = github.issues
    assert issue.title == f"Performance regression (alert {alert.pk})"
    assert "secret" not in issue.body


def test_an_imported_history_opens_no_issue(api, github):
    github.connect(api, open_issues="all")
    api.post_run([on_main(n, value) for n, value in enumerate(noisy(1.0, 1.3), 1)], "import=true")
    post_to_forges()
    assert (len(api.alerts()), github.issues) == (1, [])


def test_an_issue_needs_a_forge_and_an_open_alert(api, github, regress):
    alert = regress()
    assert api.request("POST", "issues/", {"alert": alert.pk}).status_code == 409
    github.connect(api)
    assert api.request("POST", "issues/", {"alert": alert.pk + 1}).json()["field"] == "alert"
    api.send(f"alerts/{alert.pk}/", {"state": "accepted"}, "PATCH")
    assert "is closed" in api.request("POST", "issues/", {"alert": alert.pk}).json()["detail"]


def add_main(forge, count):
    for n in range(1, count + 1):
        parents = [sha(n - 1)] * (n > 1)
        time = commit(n)["time"].replace("+00:00", "Z")
        forge.add_commit(sha(n), *parents, message=f"Change {n}\n\nWhy", time=time)


def test_bare_commit_ids_are_described_and_put_in_order(api, project, either):
    either.connect(api)
    add_main(either, 30)
    for number in (30, "unknown", *range(25, 0, -1)):
        api.send("runs/", run(1, 1.0, commit={"id": sha(number)}))
    either.requests.clear()
    post_to_forges()
    post_to_forges(later=True)
    expected = [*map(sha, range(1, 26)), sha(30), sha("unknown")]
    assert [point["commit"] for point in api.history()] == expected
    newest = project.revisions.get(commit=sha(30))
    assert (newest.message, newest.author, newest.parents) == ("Change 30", "Ada", [sha(29)])

    asked = len(either.requests)
    post_to_forges(later=True)
    assert len(either.requests) == asked < 30


def test_a_candidate_with_no_base_is_judged_against_where_it_forked(api, github):
    post_main(api, 1.0, 2.0)
    github.connect(api)
    add_main(github, 40)
    github.add_commit(sha("first"), sha(15))
    github.add_commit(sha("head"), sha("first"))
    pk = api.post_run(run(0, 1.5, commit={"id": sha("head")}, branch="topic"))["id"]
    post_to_forges()
    assert github.states(sha("head")) == ["failure"]
    assert api.get(f"runs/{pk}/comparison/")["base"]["commit"] == sha(15)


def test_a_public_project_shows_nothing_of_a_private_repository(api, project, github):
    Project.objects.update(public=True)
    github.connect(api)
    add_main(github, 2)
    api.post_run(run(1, 1.0, commit={"id": sha(2)}))
    post_to_forges()
    revision = project.revisions.get()
    assert (revision.parents, revision.message, revision.author) == ([sha(1)], "", "")
    assert Project.objects.get().repository_url == ""
