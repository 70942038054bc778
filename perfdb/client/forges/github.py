"""GitHub and GitHub Enterprise. The records hold the fields of its answers that perfdb reads."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from perfdb.client.forges.base import PAGE_SIZE, Comment, Forge, Issue, Pull, Repository, Status
from perfdb.client.forges.http import Http
from perfdb.measure.document import Commit

HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}


class UserJson(Struct):
    login: str


class RepositoryJson(Struct):
    private: bool
    visibility: str = ""
    permissions: dict[str, bool] = {}


class ShaJson(Struct):
    sha: str


class SignatureJson(Struct):
    name: str | None = None
    email: str | None = None
    date: datetime | None = None


class GitCommitJson(Struct):
    message: str
    author: SignatureJson | None
    committer: SignatureJson | None


class CommitJson(Struct):
    sha: str
    commit: GitCommitJson
    parents: list[ShaJson] | None

    def read(self) -> Commit:
        author = self.commit.author or SignatureJson()
        return Commit(
            self.sha,
            [parent.sha for parent in self.parents or ()],
            time=(self.commit.committer or SignatureJson()).date,
            author=author.name,
            author_email=author.email,
            message=self.commit.message,
        )


class PullJson(Struct):
    number: int
    state: str
    head: ShaJson
    merged_at: str | None

    def read(self) -> Pull:
        return Pull(self.number, self.head.sha, self.state == "open", bool(self.merged_at))


class CommentJson(Struct):
    id: int
    user: UserJson | None
    body: str = ""

    def read(self) -> Comment:
        return Comment(self.id, self.user.login if self.user else "", self.body)


class IssueJson(Struct):
    number: int
    html_url: str
    state: str
    user: UserJson | None
    body: str | None = None

    def read(self) -> Issue:
        author = self.user.login if self.user else ""
        return Issue(self.number, self.html_url, self.state == "closed", author, self.body or "")


class GitHub(Forge):
    headers: dict[str, str] = HEADERS
    page: dict[str, object] = {"per_page": PAGE_SIZE}
    history_options: dict[str, object] = {}

    def __init__(self, http: Http, path: str) -> None:
        super().__init__(http, path)
        http.headers |= self.headers
        self.root = f"/repos/{path}"

    def account(self) -> str:
        return self.http.get("/user", UserJson).login

    def repository(self) -> Repository:
        found = self.http.get(self.root, RepositoryJson)
        private = found.private and found.visibility != "internal"
        return Repository(private, found.permissions.get("push", True))

    def history(self, commit: str) -> list[Commit]:
        query = {"sha": commit, **self.page, **self.history_options}
        listed = self.http.get(f"{self.root}/commits", list[CommitJson], **query)
        return [each.read() for each in listed]

    def set_status(self, commit: str, status: Status) -> None:
        body = {
            "context": status.name,
            "state": status.state,
            "description": status.description,
            "target_url": status.url,
        }
        self.http.send("POST", f"{self.root}/statuses/{commit}", object, body)

    def pull(self, number: int) -> Pull:
        return self.http.get(f"{self.root}/pulls/{number}", PullJson).read()

    def open_pull(self, head: str) -> Pull | None:
        return next((p for p in self._pulls_with(head) if p.open and p.head == head), None)

    def merged_pull(self, commit: str) -> Pull | None:
        return next((pull for pull in self._pulls_with(commit) if pull.merged), None)

    def _pulls_with(self, commit: str) -> Iterator[Pull]:
        path = f"{self.root}/commits/{commit}/pulls"
        return (each.read() for each in self.http.pages(path, list[PullJson], **self.page))

    def comments(self, pull: int) -> Iterator[Comment]:
        path = f"{self.root}/issues/{pull}/comments"
        return (each.read() for each in self.http.pages(path, list[CommentJson], **self.page))

    def add_comment(self, pull: int, body: str) -> Comment:
        path = f"{self.root}/issues/{pull}/comments"
        return self.http.send("POST", path, CommentJson, {"body": body}).read()

    def edit_comment(self, pull: int, comment: int, body: str) -> None:
        self.http.send("PATCH", f"{self.root}/issues/comments/{comment}", object, {"body": body})

    def delete_comment(self, pull: int, comment: int) -> None:
        self.http.delete(f"{self.root}/issues/comments/{comment}")

    def issue(self, number: int) -> Issue:
        return self.http.get(f"{self.root}/issues/{number}", IssueJson).read()

    def newest_issues(self) -> list[Issue]:
        listed = self.http.get(f"{self.root}/issues", list[IssueJson], state="all", **self.page)
        return [each.read() for each in listed]

    def open_issue(self, title: str, body: str) -> Issue:
        fields = {"title": title, "body": body}
        return self.http.send("POST", f"{self.root}/issues", IssueJson, fields).read()

    def issue_comments(self, number: int) -> Iterator[Comment]:
        return self.comments(number)

    def comment_on_issue(self, number: int, body: str) -> None:
        self.add_comment(number, body)

    def set_issue_closed(self, number: int, closed: bool) -> None:
        fields = {"state": "closed" if closed else "open"}
        self.http.send("PATCH", f"{self.root}/issues/{number}", object, fields)
