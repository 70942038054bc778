"""The whole life of a pull request and of an alert, on a real Gitea."""

import base64
import re

import httpx
import pytest

from perfdb.alerts.models import Alert
from perfdb.alerts.state import transition
from perfdb.client.forges import from_ci
from perfdb.forges.models import ForgeTask
from perfdb.measure.side_by_side import ComparedCases, SideBySide
from testbed.gitea import PASSWORD, Gitea, gitea_program
from testbed.servers import wait_for
from tests.conftest import require
from tests.support.forges import post_to_forges
from tests.support.runs import noisy
from tests.support.side_by_side import measured

# Those that the settings page asks for.
SCOPES = ["read:user", "write:issue", "write:repository"]
HOSTILE = "a | b\n@bob ``` </table> <img src=x> [x](https://example.com) #1"


@pytest.fixture(scope="module")
def gitea():
    require(gitea_program(), "Gitea")
    with Gitea() as server:
        server.tokens = {name: server.add_user(name) for name in ("ada", "bob")}
        server.tokens["perf-bot"] = server.add_user("perf-bot", SCOPES)
        yield server


class Repository:
    """As its owner, Ada, uses it."""

    def __init__(self, gitea, name):
        headers = {"Authorization": f"token {gitea.tokens['ada']}"}
        self.http = httpx.Client(base_url=f"{gitea.url}/api/v1", headers=headers, timeout=60)
        made = {"name": name, "private": True, "auto_init": True, "default_branch": "main"}
        self.url = self.http.post("/user/repos", json=made).raise_for_status().json()["html_url"]
        self.root, self.files = f"/repos/ada/{name}", 0
        for user in ("perf-bot", "bob"):
            self.call("PUT", f"collaborators/{user}", permission="write")
        self.first = self.main()

    def call(self, method, path, **body):
        response = self.http.request(method, f"{self.root}/{path}", json=body or None)
        return response.raise_for_status().json() if response.content else None

    def main(self):
        return self.call("GET", "commits?sha=main&limit=1&stat=false")[0]["sha"]

    def push(self, message, branch="topic", new=False):
        self.files += 1
        where = {"branch": "main", "new_branch": branch} if new else {"branch": branch}
        fields = {"content": base64.b64encode(b"code").decode(), "message": message, **where}
        return self.call("POST", f"contents/file{self.files}", **fields)["commit"]["sha"]

    def open_pull(self):
        return self.call("POST", "pulls", head="topic", base="main", title="Work")["number"]

    def merge(self, pull):
        route = f"{self.root}/pulls/{pull}/merge"
        wait_for(lambda: self.http.post(route, json={"Do": "squash"}).is_success, "the merge", 60)
        return self.main()

    def status(self, commit):
        (found,) = self.call("GET", f"commits/{commit}/status")["statuses"]
        assert found["context"] == "perfdb/demo"
        return found

    def comments(self, number):
        return self.call("GET", f"issues/{number}/comments")

    def rendered(self, pull):
        """The HTML of its last comment, as its page shows it."""
        with httpx.Client(base_url=self.http.base_url.join("/"), timeout=60) as browser:
            browser.post("/user/login", data={"user_name": "ada", "password": PASSWORD})
            page = browser.get(f"{self.url}/pulls/{pull}").raise_for_status().text
        return re.findall(r'"render-content markup"(.*?)"raw-content', page, re.DOTALL)[-1]


@pytest.fixture
def repository(gitea, request):
    found = Repository(gitea, request.node.name[:40])
    yield found
    found.http.close()


@pytest.fixture
def upload(api, gitea, repository):
    """Connects the project. Gives a function that posts runs which name only their commit's id."""
    sign_in = {"kind": "gitea", "url": repository.url, "secret": gitea.tokens["perf-bot"]}
    assert api.send("forges/", sign_in)["account"] == "perf-bot"

    def post(commit, level, count=1, name="parse", **fields):
        place = {"suite": "suite", "branch": "main", "commit": {"id": commit}} | fields
        entries = ([{"name": name, "wall_time": value}] for value in noisy(level, each=count))
        answer = api.post_run([place | {"entries": each} for each in entries])
        post_to_forges()
        return answer

    return post


def test_a_slow_pull_request_fails_is_accepted_and_merges_with_no_second_alarm(
    api, project, repository, upload, mailoutbox
):
    api.send("subscriptions/", {"email": "sheriff@example.com"})
    api.send(f"forges/{api.list('forges/')[0]['id']}/", {"open_issues": "all"}, "PATCH")
    upload(repository.first, 1.0, count=20)

    first, pull = repository.push("Check every token", new=True), repository.open_pull()
    upload(first, 1.5, branch="topic", pull_request=pull)
    assert repository.status(first)["status"] == "failure"
    (comment,) = repository.comments(pull)
    assert "## Performance: regression" in comment["body"]
    assert re.search(r"\[\+(49|50)\.\d%\]\(http\S+/p/demo/series/\d+/\)", comment["body"])

    second = repository.push("Check fewer tokens")
    wait_for(lambda: repository.call("GET", f"pulls/{pull}")["head"]["sha"] == second, "the push")
    # This upload names no pull request, so the forge is asked.
    slow = upload(second, 1.3, branch="topic")
    (edited,) = repository.comments(pull)
    assert edited["id"] == comment["id"]
    assert second[:10] in edited["body"]
    assert repository.status(second)["status"] == "failure"

    upload(first, 3.0, branch="topic", pull_request=pull)
    assert [each["body"] for each in repository.comments(pull)] == [edited["body"]]

    upload("f" * 40, 1.0, branch="never-pushed")
    assert ForgeTask.objects.get(subject="f" * 40).outcome == "The repository has no such commit"

    api.send(f"runs/{slow['id']}/accept/", {"reason": "Correctness comes first"})
    post_to_forges()
    status = repository.status(second)
    assert status["status"] == "success"
    assert status["target_url"].endswith(f"/p/demo/runs/{slow['id']}/comparison/")
    (accepted,) = repository.comments(pull)
    assert "## Performance: pass" in accepted["body"]
    assert "worse, accepted" in accepted["body"]

    merged = repository.merge(pull)
    upload(merged, 1.3, count=10)
    post_to_forges(later=True)
    assert [alert["state"] for alert in api.alerts()] == ["accepted"]
    assert [each["body"] for each in repository.comments(pull)] == [accepted["body"]]
    assert repository.call("GET", "issues?type=issues&state=all") == []
    assert not project.deliveries.exists()

    revision = project.revisions.get(commit=merged)
    assert (revision.parents, revision.author) == ([repository.first], "ada")
    assert revision.message == f"Work (#{pull})"


def test_an_alert_comments_on_its_pull_request_and_keeps_an_issue(api, gitea, repository, upload):
    upload(repository.first, 1.0, count=20, name=HOSTILE)
    repository.push("Check every token", new=True)
    pull = repository.open_pull()
    merged = repository.merge(pull)
    upload(merged, 1.5, count=10, name=HOSTILE)
    alert = Alert.objects.get(withdrawn=False)
    assert repository.comments(pull) == []

    for reason in ("it is 50% slower", "it is 51% slower"):
        transition(alert, [("proof", reason)], proof="confirmed", proof_reason=reason)
        post_to_forges()
    (comment,) = repository.comments(pull)
    assert "it is 50% slower" in comment["body"]
    html = repository.rendered(pull)
    assert (html.count("<tr>"), html.count("<td"), html.count("<img")) == (2, 6, 0)
    assert not re.search(r'href="[^"]*(/bob|example\.com|/issues/1|/pulls/1)"', html)

    api.send("issues/", {"alert": alert.pk})
    post_to_forges()
    (issue,) = repository.call("GET", "issues?type=issues")
    number = issue["number"]
    assert api.get(f"alerts/{alert.pk}/")["link"] == issue["html_url"]

    repository.call("PATCH", f"issues/{number}", state="closed")
    post_to_forges(later=True)
    assert api.get(f"alerts/{alert.pk}/")["state"] == "acknowledged"
    repository.call("PATCH", f"issues/{number}", state="open")
    post_to_forges(later=True)
    assert alert.trail.last().text == f"Issue {number} was reopened."

    upload(repository.push("Undo it", branch="main"), 1.0, count=10, name=HOSTILE)
    assert repository.call("GET", f"issues/{number}")["state"] == "closed"
    assert repository.comments(number)[-1]["body"].endswith("is fixed.")

    # A real mention, to show that one would have arrived by now.
    control = repository.call("POST", "issues", title="Control", body="@bob")["title"]
    as_bob = {"Authorization": f"token {gitea.tokens['bob']}"}

    def told():
        route = f"{repository.root}/notifications"
        return [
            each["subject"]["title"] for each in repository.http.get(route, headers=as_bob).json()
        ]

    assert wait_for(lambda: control in told() and told(), "the mention") == [control]


def test_ci_jobs_with_no_server_share_one_comment(gitea, repository, monkeypatch):
    monkeypatch.setattr(from_ci, "SETTLE_SECONDS", 0)
    head, pull = repository.push("Work", new=True), repository.open_pull()
    variables = {"GITHUB_ACTIONS": "true", "GITEA_ACTIONS": "true"}
    variables |= {"GITHUB_SERVER_URL": gitea.url, "GITEA_TOKEN": gitea.tokens["perf-bot"]}
    job = from_ci.forge_of_job(variables | {"GITHUB_REPOSITORY": repository.root[len("/repos/") :]})
    for name, ratio in (("parse", 1.5), ("print", 1.0), ("parse", 1.4)):
        outcome = SideBySide(repository.first, head, [measured(name, ratio)])
        compared = ComparedCases.of("suite", "default", outcome.rows).comparison(outcome)
        from_ci.comment_from_job(job, pull, head, [compared])
    (comment,) = repository.comments(pull)
    assert re.findall(r"^#+ .*: (\w+)$", comment["body"], re.MULTILINE) == [
        *("regression", "regression", "pass")
    ]
    assert "+40.0%" in comment["body"]


def test_connecting_says_what_is_wrong(api, gitea, repository):
    def refusal(url=repository.url, secret=gitea.tokens["perf-bot"]):
        answer = api.request("POST", "forges/", {"kind": "gitea", "url": url, "secret": secret})
        assert answer.status_code == 400
        return answer.json()["detail"]

    assert refusal(secret="wrong").startswith("secret: the token is wrong or has expired")
    assert refusal(url=f"{repository.url}-gone").startswith("url: there is no such repository")
    repository.call("PUT", "collaborators/perf-bot", permission="read")
    assert refusal() == "secret: perf-bot needs write access to set statuses"
    assert api.list("forges/") == []
