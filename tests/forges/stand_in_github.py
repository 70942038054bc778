"""GitHub Enterprise's API. Each call and answer is checked against GitHub's OpenAPI description."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import jwt

from testbed.forge_stand_in import Answer, StandIn, route

EXCERPT = Path(__file__).with_name("github_openapi_excerpt.json")
REPO = "/repos/{owner}/{repo}"
APP_ID = "4242"
ACTIONS_BOT = "github-actions[bot]"


class GitHubStandIn(StandIn):
    kind, prefix, path = "github", "/api/v3", "team/code"
    app_key, token_life = None, timedelta(hours=1)

    def check(self, found, request, status, body):
        described = json.loads(EXCERPT.read_text())["operations"][
            f"{found.method} {found.template}"
        ]
        assert set(request.query) <= set(described["query"])
        assert status == described["status"]
        jsonschema.validate(request.body, described["request"])
        jsonschema.validate(body, described["response"])

    def authenticate(self, request):
        if not (request.path.startswith("/api/v3/app") or request.path.endswith("/installation")):
            return super().authenticate(request)
        try:
            claims = jwt.decode(request.token, self.app_key, ["RS256"], issuer=APP_ID)
        except jwt.PyJWTError:
            raise Answer(401, "A JSON web token could not be decoded") from None
        assert claims["exp"] - claims["iat"] <= 600
        return None

    @route("GET", "/app")
    def get_app(self, request):
        return {"slug": "perf"}

    @route("GET", f"{REPO}/installation")
    def get_installation(self, request, *_):
        return {"id": 9}

    @route("POST", "/app/installations/{installation_id}/access_tokens")
    def make_token(self, request, installation):
        assert (installation, request.body["repositories"]) == ("9", ["code"])
        self.tokens[token := f"installation-{next(self.ids)}"] = "perf[bot]"
        return {"token": token, "expires_at": (datetime.now(UTC) + self.token_life).isoformat()}

    @route("GET", "/user")
    def get_user(self, request):
        if request.user.endswith("[bot]"):
            raise Answer(403, "Resource not accessible by integration")
        return {"login": request.user}

    @route("GET", REPO)
    def get_repository(self, request, *path):
        if "/".join(path) != self.path:
            raise Answer(404, "Not Found")
        permissions = {"push": not request.user.endswith("[bot]")}
        private = self.visibility != "public"
        return {"private": private, "visibility": self.visibility, "permissions": permissions}

    @route("GET", f"{REPO}/commits")
    def list_commits(self, request, *_):
        if not (found := self.ancestors(request.query["sha"])):
            raise Answer(404, "Not Found")
        return self.page(request, list(map(_commit, found)))

    @route("POST", f"{REPO}/statuses/{{sha}}")
    def set_status(self, request, owner, repo, commit):
        text = request.body["description"]
        if len(commit) != 40 or len(text) > 140 or max(text) > "\uffff":
            raise Answer(422, "Validation Failed")
        self.statuses.append(SimpleNamespace(commit=commit, state=request.body["state"], text=text))
        return {"state": request.body["state"]}

    @route("GET", f"{REPO}/pulls/{{pull_number}}")
    def get_pull(self, request, owner, repo, number):
        return _pull(self.find(self.pulls, number=number))

    @route("GET", f"{REPO}/commits/{{commit_sha}}/pulls")
    def list_pulls(self, request, owner, repo, commit):
        return self.page(request, list(map(_pull, self.pulls_with(commit))))

    @route("GET", f"{REPO}/issues/{{issue_number}}/comments")
    def list_comments(self, request, owner, repo, number):
        return self.page(request, [_comment(each) for each in self.notes if each.on == int(number)])

    @route("POST", f"{REPO}/issues/{{issue_number}}/comments")
    def make_comment(self, request, owner, repo, number):
        return _comment(self.add_note(number, _checked(request.body["body"]), request.user))

    @route("PATCH", f"{REPO}/issues/comments/{{comment_id}}")
    def edit_comment(self, request, owner, repo, pk):
        self.find(self.notes, id=pk).body = _checked(request.body["body"])
        return _comment(self.find(self.notes, id=pk))

    @route("DELETE", f"{REPO}/issues/comments/{{comment_id}}")
    def delete_comment(self, request, owner, repo, pk):
        self.notes.remove(self.find(self.notes, id=pk))

    @route("GET", f"{REPO}/issues")
    def list_issues(self, request, *_):
        return self.page(request, list(map(self._issue, reversed(self.issues))))

    @route("POST", f"{REPO}/issues")
    def make_issue(self, request, *_):
        return self._issue(
            self.add_issue(request.body["title"], request.body["body"], request.user)
        )

    @route("GET", f"{REPO}/issues/{{issue_number}}")
    def get_issue(self, request, owner, repo, number):
        return self._issue(self.find(self.issues, number=number))

    @route("PATCH", f"{REPO}/issues/{{issue_number}}")
    def edit_issue(self, request, owner, repo, number):
        self.find(self.issues, number=number).closed = request.body["state"] == "closed"
        return self.get_issue(request, owner, repo, number)

    def _issue(self, issue):
        return {
            "number": issue.number,
            "html_url": f"{self.url}/issues/{issue.number}",
            "state": "closed" if issue.closed else "open",
            "user": {"login": issue.author},
            "body": issue.body,
        }


def _checked(body):
    if len(body) > 65_536:
        raise Answer(422, "Body is too long (maximum is 65536 characters)")
    return body


def _commit(commit):
    person = {"name": "Ada", "email": "ada@example.com", "date": commit.time}
    return {
        "sha": commit.id,
        "parents": [{"sha": each} for each in commit.parents],
        "commit": {"message": commit.message, "author": person, "committer": person},
    }


def _pull(pull):
    return {
        "number": pull.number,
        "state": "closed" if pull.merged else "open",
        "head": {"sha": pull.head},
        "merged_at": "2025-02-01T00:00:00Z" if pull.merged else None,
    }


def _comment(note):
    return {"id": note.id, "user": {"login": note.author}, "body": note.body}
